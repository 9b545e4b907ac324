"""Taking one sample of `speed`, by our own clock."""

from typing import Any

from crux_contracts.plugin import START, Client, Message, Observation, Reply, Request, Sample, Server

_WARM_UP_TOKENS = 4
_WARM_UP_PROMPT = "Say hello."
_TAKEN = "timing parameters"


def time_server(request: Request, server: Server, client: Client, *, is_for_a_rate: bool) -> Observation:
    """Raises `Settled`."""
    if request.warm_up or _TAKEN not in server.memo:
        server.memo[_TAKEN] = _warm_up(client, request.stream)
    tokens, samples = request.max_tokens or 1, []
    taken = server.memo[_TAKEN]
    for name, prompt in request.samples.items():
        if request.clients > 1:
            prompts = [f"{number} {prompt}" for number in range(request.clients)]
            replies = client.together(prompts, max_tokens=tokens, **taken)
        else:
            replies = [client.chat(prompt, max_tokens=tokens, **taken)]
        arrivals, lone_token_s = replies[0].exchange.arrivals, None
        if is_for_a_rate and arrivals and arrivals[0] > arrivals[-1] - arrivals[0]:
            lone_token_s = client.chat(f"0 {prompt}", max_tokens=1, **taken).exchange.seconds
        samples.append(
            Sample(
                lone_token_s=lone_token_s,
                id=name,
                start=server.memo.get(START),
                seconds=max(reply.exchange.seconds for reply in replies),
                arrivals=arrivals,
                prompt_tokens=replies[0].prompt_tokens,
                tokens=sum(_tokens(reply, tokens) for reply in replies),
            )
        )
    return Observation(status=0, samples=samples)


def time_command(request: Request, server: Server) -> Observation:
    """The first run fills the file cache. A program that counts no tokens has its words counted."""
    samples = []
    for name, prompt in request.samples.items():
        for _ in range(1 + request.warm_up):
            seen = server.ask([Message(role="user", content=prompt)], is_timed=True)
            if not seen.ended_well:
                return seen
        tokens = seen.completion_tokens or len(f"{seen.reasoning or ''} {seen.text or ''}".split())
        samples.append(Sample(id=name, seconds=seen.seconds, tokens=tokens))
    return Observation(status=0, samples=samples)


def _warm_up(client: Client, is_streamed: bool) -> dict[str, Any]:
    """Returns the parameters that the server takes. `ignore_eos` makes each reply as long as was asked."""
    plain: dict[str, Any] = {"stream": is_streamed or None}
    counted = plain | {"stream_options": {"include_usage": True} if is_streamed else None}
    client.chat(_WARM_UP_PROMPT, max_tokens=_WARM_UP_TOKENS, **plain)
    for parameters in (counted | {"ignore_eos": True}, counted):
        if client.try_chat(_WARM_UP_PROMPT, max_tokens=1, **parameters).status == 200:
            return parameters
    return plain


def _tokens(reply: Reply, budget: int) -> int:
    if reply.completion_tokens is not None:
        return reply.completion_tokens
    return budget if reply.finish == "length" else len(reply.exchange.arrivals or reply.generated.split())
