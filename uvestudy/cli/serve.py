"""`uvestudy serve`."""

from uvestudy.cli.commands import Call, Commands
from uvestudy.errors import Refusal
from uvestudy.jobs import garbage_collection_paused


def register(commands: Commands) -> None:
    parser = commands.add("serve", serve)
    parser.add_argument("--port", type=int, help="the port to listen on (default: the first free one from 7860)")
    parser.add_argument("--host", help="the address to listen on; 0.0.0.0 lets other machines in")


def serve(call: Call) -> None:
    """Serve the app until Ctrl-C, as `python app.py` does. The first start prints the researcher's sign-in link."""
    if call.args.port is not None and not 0 < call.args.port < 65536:
        raise Refusal(f"--port is {call.args.port}. Give a number from 1 to 65535.")
    with garbage_collection_paused():
        from uvestudy.web import server

        server.serve(call.settings, call.args.host, call.args.port)
