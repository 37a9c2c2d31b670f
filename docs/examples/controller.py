"""A joint controller for MET's socket link: PID with feed-forward, using the gains that it is told.

    python controller.py --port 5751

Route any number of joints to the profile "socket" in the role "servo", with the HOST:PORT that this prints.
It needs only Python's standard library. The protocol is in MET's docs/socket-protocol.md.
"""

import argparse
import hmac
import ipaddress
import json
import os
import secrets
import socketserver
from contextlib import suppress
from typing import Any

Message = dict[str, Any]

SECRET = os.environ.get("MET_SECRET", "")
LONGEST_LINE = 4096  # [bytes]
LONGEST_STEP = 0.05  # [s], so that a gap in the traffic does not wind the integrator up


class Pid:
    """The control law for one joint. Put your own here."""

    def __init__(self, settings: Message) -> None:
        self.settings = settings  # kp, ki, kd, effort_limit and the rest of the joint's data
        self.integral = 0.0  # kept as an effort, so that changing ki causes no jump
        self.time: float | None = None

    def effort(self, demand: Message) -> float:
        kp, ki, kd, limit = (float(self.settings[key]) for key in ("kp", "ki", "kd", "effort_limit"))
        step = 0.0 if self.time is None else min(demand["time"] - self.time, LONGEST_STEP)
        self.time = demand["time"]
        error = demand["position"] - demand["measured_position"]
        rate_error = demand["rate"] - demand["measured_rate"]
        wanted: float = kp * error + self.integral + kd * rate_error + demand["feedforward"]
        if abs(wanted) < limit or wanted * error < 0.0:  # never integrate further into the limit
            self.integral += ki * error * step
        return min(max(wanted, -limit), limit)


class Joint(socketserver.StreamRequestHandler):
    """One connection, which is one joint."""

    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.trusted = not SECRET
        self.nonce, self.challenge = "", secrets.token_hex(16)
        self.settings: Message = {}
        self.pid: Pid | None = None
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):  # hang up on nonsense
            while True:
                self.connection.settimeout(None if self.settings else 4.0)
                request = json.loads(self.rfile.readline(LONGEST_LINE))
                reply = {"seq": request["seq"], **self.answer(request)}
                self.wfile.write(json.dumps(reply).encode() + b"\n")
                if "error" in reply and not self.trusted:
                    return

    def answer(self, request: Message) -> Message:
        match request["op"]:
            case "hello":
                self.nonce = request["nonce"]
                return {"protocol": 1} if self.trusted else {"protocol": 1, "challenge": self.challenge}
            case "prove" if hmac.compare_digest(request["proof"], self.proof("met")):
                self.trusted = True
                return {"proof": self.proof("device")}
            case _ if not self.trusted:
                return {"error": "the shared secret is wrong"}
            case "connect":
                self.settings = request
                takes = {"takes_rate": True, "takes_feedforward": True, "takes_gains": True}
                return {"identity": "Example PID controller", "outputs": ["controller"], "rate_hz": 1000, **takes}
            case "enable" if request["output"] == "controller":
                self.pid = Pid(self.settings)
            case "exchange" if self.pid:
                return {"effort": self.pid.effort(request)}
            case "adjust":
                self.settings.update(request)
            case "safe":
                self.pid = None
            case "read":
                pass
            case operation:
                return {"error": f"this controller cannot {operation} now"}
        return {}

    def proof(self, side: str) -> str:
        return hmac.new(SECRET.encode(), f"{side}:{self.nonce}:{self.challenge}".encode(), "sha256").hexdigest()


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # on Windows it would let two servers share a port
    request_queue_size = 32


def main() -> None:
    parser = argparse.ArgumentParser(description="An example joint controller for MET.")
    parser.add_argument("--port", type=int, default=5751, help="0 picks a free one")
    parser.add_argument("--host", type=ipaddress.IPv4Address, default="127.0.0.1", help="the address to listen on")
    options = parser.parse_args()
    if not (options.host.is_loopback or SECRET):
        parser.error(f"other computers can reach {options.host}, so set MET_SECRET, here and where MET runs")
    try:
        server = Server((str(options.host), options.port), Joint)
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on {options.host}:{options.port}: {error}")
    with server, suppress(KeyboardInterrupt):
        print(f"{options.host}:{server.server_address[1]}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
