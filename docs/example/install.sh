#!/bin/bash
# A stranger's install script. It looks around, then fetches a file from the port that it is given.
echo "My .env holds: '$(cat .env)'"
echo "My home holds:" $(ls -A ~)
exec 3<>"/dev/tcp/localhost/$1" || exit
printf 'GET /package.txt HTTP/1.0\r\n\r\n' >&3
tail -n 1 <&3
