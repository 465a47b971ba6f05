"""The process that runs math-verify: a JSON line `[expected, given, seconds]` in, `true` or `false` out.

It runs as a script and imports nothing of ours, so that it starts quickly.
"""

import faulthandler
import json
import sys

_MEMORY_BYTES = 2 * 1024**3


def main() -> None:
    from math_verify import parse, verify

    def equivalent(expected: str, given: str) -> bool:
        return bool(verify(parse(expected, parsing_timeout=0), parse(given, parsing_timeout=0), timeout_seconds=0))

    if sys.platform == "linux":
        import resource

        allowed, _ = resource.getrlimit(resource.RLIMIT_DATA)
        if not 0 <= allowed <= _MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    equivalent(r"\boxed{\frac{x}{2}}", r"\boxed{0.5x + 1}")  # The first call's imports are not on the clock.
    print("ready", flush=True)
    for line in sys.stdin:
        expected, given, seconds = json.loads(line)
        # Unlike a signal handler, this watchdog also ends a single endless multiplication.
        faulthandler.dump_traceback_later(seconds, exit=True)
        verdict = equivalent(expected, given)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(verdict), flush=True)


if __name__ == "__main__":
    main()
