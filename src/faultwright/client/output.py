"""The client's calls about the output of rigs' commands."""

from faultwright.client.http import Connection


class OutputCalls(Connection):
    pass
