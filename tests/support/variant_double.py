"""A test double of a server with flags: `python variant_double.py PORT FLAG...`.

Its reply is as long as the limit, with logprobs. Each flag does nothing, but for these:

    --shift N        the first logprob moves by N     --no-top    there are no `top_logprobs`
    --a and --b      together, another reply          --crash     it dies of the first request
    --left, --right  together, it does not start      --unknown   it does not start
    --overrun        it ignores the limit             --mute      it gives no logprobs
    --refuse         a 400 for `logprobs`             --reads F   it does not start unless the file F exists
    --status N       that status for `logprobs`       --blank     its reply to `logprobs` is empty
    --short          it ends after one token
    --deaf           it drops the flags after this    --no-such-flag  it does not start
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import takewhile

FLAGS = list(takewhile("--deaf".__ne__, sys.argv[2:]))


def value(flag, default):
    return FLAGS[FLAGS.index(flag) + 1] if flag in FLAGS else default


def entry(word, logprob):
    top = [{"token": word, "logprob": logprob}, {"token": " no", "logprob": -6.0}]
    return top[0] | {"top_logprobs": [] if "--no-top" in FLAGS else top}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, {"data": [{"id": "double"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "--crash" in FLAGS:
            os._exit(3)
        if "--blank" in FLAGS and body.get("logprobs"):
            return self.answer(200, {"choices": [{"index": 0, "message": {"content": ""}}]})
        if "--status" in FLAGS and body.get("logprobs"):
            return self.answer(int(value("--status", 0)), {"error": "not now"})
        if "--refuse" in FLAGS and body.get("logprobs"):
            return self.answer(400, {"error": "no logprobs"})
        count = body.get("max_tokens", 8) + 40 * ("--overrun" in FLAGS)
        count = 1 if "--short" in FLAGS else count
        words = [f" {'other' if {'--a', '--b'} <= set(FLAGS) else 'word'}{at}" for at in range(count)]
        choice = {"index": 0, "message": {"role": "assistant", "content": "".join(words)}}
        if body.get("logprobs") and "--mute" not in FLAGS:
            shift = float(value("--shift", 0))
            choice["logprobs"] = {
                "content": [entry(one, -0.1 - shift * (not at)) for at, one in enumerate(words)]
            }
        usage = {"prompt_tokens": 9, "completion_tokens": count, "total_tokens": 9 + count}
        return self.answer(200, {"choices": [choice | {"finish_reason": "length"}], "usage": usage})

    def answer(self, status, reply):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    if {"--unknown", "--no-such-flag"} & set(FLAGS) or not os.path.exists(value("--reads", ".")):  # noqa: PTH110
        sys.exit("error: invalid argument")
    if {"--left", "--right"} <= set(FLAGS):
        sys.exit("error: --left cannot be used with --right")
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
