"""Turns the placeholders of a bash script into references to variables.

How a reference must be spelled depends on the quotes around it, so this follows bash's quoting.
It never sees a value: were it to misjudge a quote, a value would be split or lost, but not run.
"""

import re
from collections.abc import Mapping

from mintask_shared.placeholders import MARK

# A placeholder, with any $ or backslash just before it, which would otherwise swallow ours.
_PLACEHOLDER = r"(?P<before>[$\\]?)\0(?P<name>[^\0]+)\0"
_ESCAPE = r"\\[^\0]"
_EXPANSION = r"\$\(\(|\$\(|`"
_CODE = rf"{_PLACEHOLDER}|{_ESCAPE}|\$'|\(\(|['\"`()]"
_COMMENT = r"(?<![^\s;&|(])#[^\n]*"
_HEREDOC = r"""<<<|<<(?P<tabs>-?)[ \t]*(?P<word>(?:'[^'\n]*'|"[^"\n]*"|[^\s;&|()<>'"\0])+)"""

_SHELL_CODE = re.compile(rf"{_CODE}|{_COMMENT}|{_HEREDOC}|\n")
_TOKENS = {
    "(": _SHELL_CODE,
    "`": _SHELL_CODE,
    "((": re.compile(_CODE),
    "'": re.compile(rf"{_PLACEHOLDER}|'"),
    "$'": re.compile(rf"{_PLACEHOLDER}|{_ESCAPE}|'"),
    '"': re.compile(rf'{_PLACEHOLDER}|{_ESCAPE}|{_EXPANSION}|\$\{{|"'),
    "${": re.compile(rf'{_PLACEHOLDER}|{_ESCAPE}|{_EXPANSION}|\$\{{|["}}]'),
    "<<": re.compile(rf"{_PLACEHOLDER}|{_ESCAPE}|{_EXPANSION}"),
}
_CLOSED_BY = {"(": ")", "((": ")", "`": "`", "'": "'", "$'": "'", '"': '"', "${": "}", "<<": ""}
_END_OF_TEXT = "MINTASK_END_OF_TEXT"


def with_references(script: str, references: Mapping[str, str]) -> str:
    return _Rewriter(script, references).rewrite("(") if MARK in script else script


class _Rewriter:
    def __init__(self, text: str, references: Mapping[str, str]) -> None:
        self._text = text
        self._references = references
        self._position = 0
        self._output: list[str] = []
        # Here-documents whose bodies start on the next line, and where each operator was put.
        self._heredocs: list[tuple[re.Match[str], int]] = []

    def rewrite(self, outermost: str) -> str:
        contexts = [outermost]
        while match := _TOKENS[contexts[-1]].search(self._text, self._position):
            self._output.append(self._text[self._position : match.start()])
            self._position = match.end()
            token, context = match[0], contexts[-1]
            if match["name"]:
                self._output.append(self._reference(match, context))
                continue
            self._output.append(token.replace(MARK, ""))
            if token == "\n":
                self._read_heredocs()
            elif match.groupdict().get("word"):
                self._heredocs.append((match, len(self._output) - 1))
            elif token == _CLOSED_BY[context] and len(contexts) > 1:
                contexts.pop()
            elif token.endswith("(("):
                contexts += ["((", "(("]
            elif token in ("(", "$("):
                contexts.append("((" if context == "((" else "(")
            elif token in _TOKENS:
                contexts.append(token)
        return "".join(self._output) + self._text[self._position :]

    def _reference(self, match: re.Match[str], context: str) -> str:
        before, reference = match["before"], self._references[match["name"]]
        if context == "'":
            return f"{before}'\"{reference}\"'"
        if context == "$'":
            return before.replace("\\", "\\\\") + f"'\"{reference}\"$'"
        return ("\\" + before if before else "") + reference

    def _read_heredocs(self) -> None:
        for operator, index in self._heredocs:
            word = re.sub(r"""['"\\]""", "", operator["word"])
            indent = r"\t*" if operator["tabs"] else ""
            last_line = re.compile(rf"^{indent}{re.escape(word)}$\n?|\Z", re.MULTILINE)
            end = last_line.search(self._text, self._position)
            assert end is not None
            body, ending = self._text[self._position : end.start()], end[0]
            if MARK in body and word != operator["word"]:
                # Nothing expands under a quoted word. Unquote it, and escape the text instead.
                self._output[index] = f"<<{operator['tabs']}{_END_OF_TEXT}"
                body, ending = re.sub(r"([\\$`])", r"\\\1", body), _END_OF_TEXT + "\n"
            self._output += [_Rewriter(body, self._references).rewrite("<<"), ending]
            self._position = end.end()
        self._heredocs.clear()
