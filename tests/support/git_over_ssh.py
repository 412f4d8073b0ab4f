"""An SSH server on port 2222 that gives anybody the repository named on its command line."""

import asyncio
import subprocess
import sys

import asyncssh


class Anybody(asyncssh.SSHServer):
    def begin_auth(self, username):
        return False


async def upload(client):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    git = await asyncio.create_subprocess_exec("git", "upload-pack", sys.argv[1], **pipes)
    await client.redirect(stdin=git.stdin, stdout=git.stdout, send_eof=False)
    code = await git.wait()
    await client.stdout.drain()
    client.exit(code)


async def main():
    key = asyncssh.generate_private_key("ssh-ed25519")
    options = {"server_host_keys": [key], "process_factory": upload, "encoding": None}
    await asyncssh.listen("", 2222, server_factory=Anybody, **options)
    print("up", flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
