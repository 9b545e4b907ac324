from collections.abc import Iterable

from crux_contracts.checks import images_echo, images_real
from crux_contracts.plugin import CASE, Api, ApiCase, ApiCheck, Case, EchoTarget, Json, Target, dig


class Images(ApiCheck):
    """An image reaches the model in its place among the text, and a text model refuses one with a 4xx.

    Alone, the echo model is a text model. With the projector that `{mmproj}` stands for, it reads each
    picture back as the colours of its quarters. A real model must give other logprobs for another image or
    another place, and the same again for the same image. [Images](images.md) lists the cases.
    """

    cost = 400

    @property
    def server_needs(self) -> Json:
        return {"with_projector": True}

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return images_real.cases()

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return images_echo.cases()

    def echo_cases(self, target: Target, template: EchoTarget) -> Iterable[Case]:
        """The refusals come first, so that the server is started only once more."""
        cases = list(super().echo_cases(target, template))
        refusals = [one for one in cases if dig(one.request.options, CASE, "name") == images_echo.REFUSED]
        seeing = [one for one in cases if one not in refusals] if target.takes_a_projector else []
        return [*refusals, *(one._replace(request=one.request.but(with_projector=True)) for one in seeing)]
