from collections.abc import Iterable

from crux_contracts.checks.shared import TOKENIZE, token_ids, tokenize_body
from crux_contracts.checks.tok import Tok
from crux_contracts.plugin import Case, Observation, Request, Server, Target, loaded


class TokServer(Tok):
    """The ids from the subject's server, at `/tokenize`, are the same as every comparator's.

    A server may use another tokenizer than the program's command line does, and `tok` asks only the latter.
    """

    def cases(self, target: Target) -> Iterable[Case]:
        for case in super().cases(target):
            yield case._replace(request=case.request.but(action="serve"))

    def for_comparators(self, request: Request) -> Request:
        return request.but(action="tok", exercise=None)

    def drive(self, request: Request, server: Server) -> Observation:
        seen = server.call(TOKENIZE, tokenize_body(request.messages[-1].content))
        if seen.failure.http_status == 404:
            return Observation(refused=f"the server has no {TOKENIZE} route")
        ids = token_ids(loaded(seen.stdout or ""))
        return (
            seen if seen.fault or seen.exceeded else seen.but(ids=ids, fault=None if ids else "unparseable")
        )
