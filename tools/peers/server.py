"""A server on the Python SDK, for tools/peers/run."""

import sys

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("python", instructions="Adds numbers.")


@server.tool()
async def add(a: int, b: int, ctx: Context) -> int:
    """Add two numbers."""
    await ctx.report_progress(1, 2, "halfway")
    return a + b


@server.resource("greeting://{name}")
def greeting(name: str) -> str:
    return f"Hello, {name}"


@server.prompt()
def review(code: str) -> str:
    return f"Review {code}"


if len(sys.argv) > 1:
    server.run(sys.argv[1], port=int(sys.argv[2]))
else:
    server.run()
