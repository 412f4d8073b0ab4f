"""Turns the placeholders of a bash script into references to variables.

How a reference must be spelled depends on the quotes around it, so this follows bash's quoting.
It never sees a value: were it to misjudge a quote, a value would be split or lost, not pasted in.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from mintask_shared.tasks.placeholders import MARK

# A placeholder, with any $ or backslash just before it, which would otherwise swallow ours.
_PLACEHOLDER = r"(?P<before>[$\\]?)\0(?P<name>[^\0]+)\0"
_PLAIN = rf"{_PLACEHOLDER}|\\[^\0]|\$\$"
_EXPANSION = r"\$\(\(|\$\(|\$\{|`"
_QUOTED = rf"{_PLAIN}|{_EXPANSION}"
_WORD = rf"""{_QUOTED}|\$'|['"]"""
_WORD_START = r"(?<![^\s;&|(])(?<!\\.)"
_HEREDOC = r"""<<<|<<(?P<tabs>-?)[ \t]*(?P<word>(?:'[^'\n]*'|"[^"\n]*"|[^\s;&|()<>'"\0])+)"""
_CODE = (
    rf"{_WORD}|\(\(|[()\n]|{_HEREDOC}|"
    rf"{_WORD_START}(?:#[^\n]*|case(?=\s[^\n]{{1,200}}?\sin\b)|esac\b|\[\[(?=\s))"
)


class _Context(NamedTuple):
    tokens: re.Pattern[str]
    closer: str


_CONTEXTS = {
    name: _Context(re.compile(tokens), closer)
    for name, tokens, closer in [
        ("(", _CODE, ")"),
        ("`", _CODE, "`"),
        ("case", _CODE, "esac"),  # Here a ) ends a pattern, and closes nothing.
        ("[[", rf"{_WORD}|(?<=\s)\]\]", "]]"),
        ("((", rf"{_WORD}|[()]", ")"),
        ("${", rf"{_WORD}|\}}", "}"),
        ("'", rf"{_PLACEHOLDER}|'", "'"),
        ("$'", rf"{_PLAIN}|'", "'"),
        ('"', rf'{_QUOTED}|"', '"'),
        ('"${', rf'{_QUOTED}|["}}]', "}"),
        ("<<", _QUOTED, ""),
    ]
}
_HOLD_CODE = ("(", "`", "case", "((", "[[")
_COMPARISON = r"""["']?\s+-(?:eq|ne|lt|le|gt|ge)\s+["']?"""
_END_OF_TEXT = "MINTASK_END_OF_TEXT"


class Rewritten(NamedTuple):
    script: str
    # Bash evaluates these parameters as arithmetic, where `a[$(command)]` runs the command.
    in_arithmetic: set[str]


def with_references(script: str, references: Mapping[str, str]) -> Rewritten:
    in_arithmetic: set[str] = set()
    if MARK not in script:
        return Rewritten(script, in_arithmetic)
    return Rewritten(_Rewriter(script, references, in_arithmetic).rewrite("("), in_arithmetic)


class _Rewriter:
    def __init__(self, text: str, references: Mapping[str, str], in_arithmetic: set[str]) -> None:
        self._text = text
        self._references = references
        self._in_arithmetic = in_arithmetic
        self._lines = {line.lstrip("\t") for line in text.split("\n")}
        self._position = 0
        self._output: list[str] = []
        # Here-documents whose bodies start on the next line, and where each operator was put.
        self._heredocs: list[tuple[re.Match[str], int]] = []

    def rewrite(self, outermost: str) -> str:
        contexts = [outermost]
        code = [outermost]  # For each of those, the nearest at or around it that holds code.
        while match := _CONTEXTS[contexts[-1]].tokens.search(self._text, self._position):
            self._output.append(self._text[self._position : match.start()])
            self._position = match.end()
            token, context = match[0], contexts[-1]
            if match["name"]:
                self._output.append(self._reference(match, context))
                if self._is_arithmetic(match, code[-1]):
                    self._in_arithmetic.add(match["name"])
                continue
            self._output.append(token.replace(MARK, ""))
            if token == "\n":
                self._read_heredocs()
            elif match.groupdict().get("word"):
                self._heredocs.append((match, len(self._output) - 1))
            elif token == _CONTEXTS[context].closer and len(contexts) > 1:
                del contexts[-1], code[-1]
            else:
                for opened in _opened_by(
                    token, context, self._text[match.end() : match.end() + 80]
                ):
                    contexts.append(opened)
                    code.append(opened if opened in _HOLD_CODE else code[-1])
        return "".join(self._output) + self._text[self._position :]

    def _is_arithmetic(self, match: re.Match[str], code: str) -> bool:
        if code != "[[":
            return code == "(("
        before = self._text[max(0, match.start() - 20) : match.start()]
        after = self._text[match.end() : match.end() + 20]
        return bool(re.search(_COMPARISON + r"\Z", before) or re.match(_COMPARISON, after))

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
            if word not in self._lines:
                continue  # It was a shift, as in a[1<<2].
            indent = r"\t*" if operator["tabs"] else ""
            last_line = re.compile(rf"^{indent}{re.escape(word)}$\n?|\Z", re.MULTILINE)
            end = last_line.search(self._text, self._position)
            assert end is not None
            body, ending = self._text[self._position : end.start()], end[0]
            if MARK in body:
                if word != operator["word"]:
                    # Nothing expands under a quoted word. Unquote it, and escape the text instead.
                    self._output[index] = f"<<{operator['tabs']}{_END_OF_TEXT}"
                    body, ending = re.sub(r"([\\$`])", r"\\\1", body), _END_OF_TEXT + "\n"
                body = _Rewriter(body, self._references, self._in_arithmetic).rewrite("<<")
            self._output += [body, ending]
            self._position = end.end()
        self._heredocs.clear()


def _opened_by(token: str, context: str, following: str) -> list[str]:
    if token.endswith("(("):
        return ["((", "(("]
    if token == "$(":
        return ["("]
    if token == "(" and context == "((":
        return ["(("]
    if token == "${" and context in ('"', '"${', "<<"):
        # Even within double quotes, a pattern has quoting of its own.
        return ["${" if re.match(r"\w+[#%/^,]", following) else '"${']
    return [token] if token in _CONTEXTS else []
