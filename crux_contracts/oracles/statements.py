"""How a reply declares, corrects, denies and hedges an answer, whatever kind of answer it is."""

import re
from bisect import bisect
from collections.abc import Hashable, Sequence
from typing import NamedTuple

# `marked` puts these private-use characters in place of the many ways to write each.
DECLARES, BOX_END, BOLD = "\ue000", "\ue001", "\ue002"
MARKUP = rf"[\s*_`\"'()\[\]{{}}$\u20ac\u00a3{BOX_END}{BOLD}]"
REASON = r"(?:because|since|as|given|which|where|considering|assuming)\b"

_BRACED = r"(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+"
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (rf"<<[^<>\n]*>>|\\[!,]|\\(?=[$%])|\\(?:left|right)\b|[{DECLARES}-{BOLD}]", ""),
        (r"\\(?:text(?:bf|rm|it)?|math(?:bf|rm)|mbox)\{([^{}]*)\}", r"\1"),
        (r"\\[()\[\] ;]|\^\{?\\circ\}?", " "),
        (r"\{,\}|(?<=\d) (?=\d{3}(?!\d))(?<!\d{4} )", ","),
        (r"\\[dt]?frac(?: ?(\d)|\{(\d+)\})(?: ?(\d)|\{(\d+)\})", r"\\frac{\1\2}{\3\4}"),
        (r"\\[dt]frac\b", r"\\frac"),
        (r"\\(?:times|cdot|div)\b", "*"),
        (r"\\approx\b|\u2248", "="),
        (r"\*\*|__", BOLD),
        (rf"\\(?:boxed|fbox) ?\{{({_BRACED})\}}", rf"{DECLARES}\1{BOX_END}"),
        (r"(?i)<answer>([^<]*)</answer>", rf"{DECLARES}\1{BOX_END}"),
        # `#### 1. Add them`, `#### Step 1` and `#### History` above more text are headings.
        (r"(?<!#)####(?![ ]*(?:\d+[.):][ ]\D|Step\b|[A-Za-z]{2}.*\n\s*\S)|#)", DECLARES),
        (
            rf"(?i)\b(?:answer|(?:correct|right|best|final) (?:option|choice))(?: to [^.\n:]{{1,30}}?"
            rf"(?:question|problem))?[{BOLD}\"]*(?: (?:is|(?:would|should|must|will) be)\b:?| ?=|(?=\n)"
            # What goes on as a sentence about several numbers is the working.
            rf"| ?:(?![^\n,.(=\d]{{0,9}}\d+(?: [a-z]+)+ \d))",
            DECLARES,
        ),
        (r'(?i)"(?:result|final_answer)":', DECLARES),
        (r"(?i)\A(?=\s*\S{1,20}\n\s*\W{0,4}(?:explanation|reasoning)\b)", DECLARES),
        (r"^A:(?=[ ]*(?:[-+$]*\.?\d[^\n ]*(?: \w+)?|\(?[A-Z]\)?)\.?[ ]*$)(?!.*\n+B:)", DECLARES),
    )
]
_FILLER = (
    r"(?:about|approximately|around|roughly|exactly|just|simply|still|indeed|actually|clearly|probably|likely"
    r"|most|mostly|therefore|thus|then|equal to"
    r"|option|choice|letter|the|be|is|it|it's|its|that's|even|both|either)"
)
LEAD = rf"(?:{MARKUP}|[:,~{DECLARES}]|-\s|\b{_FILLER}\b|\b[a-z] ?=){{0,20}}"
"""What may stand between a word such as "is" and the answer."""

_SENTENCE_END = re.compile(rf"[.!?][\"')\]{BOLD}]*\s+(?![a-z])|[\n;\u3002]\s*")
CONCLUDES = re.compile(
    rf"(?i){MARKUP}*(?:so|therefore|thus|hence|overall|altogether|in (?:total|all|conclusion|summary)"
    r"|(?:but|however)(?![^.\n]{0,80}\bif\b))\b"
)
CORRECTS = re.compile(
    r"\b(?:(?:wait|sorry|oops|hmm+)[,.!:\u2014-]|actually(?:,| it\b| the\b)|(?:^|(?<=[.!] )|is )actually"
    r"|correction\b|i (?:meant?|forgot|missed|mis\w+ed)\b|on (?:second thought|reflection)|(?:my|a) mistake"
    r"|mistaken\b|re-?(?:check|comput|calculat|consider|think)|scratch that|changed? my (?:mind|answer)"
    rf"|it should be|in fact,? it|make that|(?<=[.,?\u2014\u2026-] )no, |final {DECLARES})",
    re.I | re.M,
)
_WITHDRAWS = re.compile(
    r"(?i)\b(?:that|this|which)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))\b(?! because)"
    rf"|\bi was wrong|{DECLARES}{LEAD}(?:unknown|unclear|none|undefined|impossible)\b"
)
_DECLINES = re.compile(
    r"(?i)\b(?:i|we)(?: (?:do not|don't) know|(?:'m| am) not sure what"
    r"|(?: cannot| can't| am unable to|'m unable to) (?:tell|say|determine|decide|answer|help))"
    r"|(?:\A|[.,] |\b(?:answer|it|this|that|question|problem|total|result) )"
    r"(?:(?:cannot|can't) be (?:determined|known|answered|calculated|solved)|is unknown(?=\.))"
    r"|(?:(?:not|n't)(?: have)? enough|insufficient) (?:information|data)|more information is needed"
    r"|(?:impossible|not possible|no way) to (?:tell|say|know|determine|answer)"
    r"|there is no (?:answer|solution)"
    r"|none of (?:the above|these options|the options)(?= *(?:[.\n]|\Z)| (?:is|are) (?:correct|right))"
)
_GOES_ON = re.compile(r"(?i)\b(?:no,|false,|as|because|since) (?:there is |it is )?\Z")
_AFTER_ALL = re.compile(
    rf"(?i)(?:{DECLARES}|=|\b(?:is|are|it's|be|has|have|so|guess|say|pick|choose)\b){LEAD}\Z"
)
_DENIED_BEFORE = re.compile(
    rf"(?i)(?:(?:not|n't|\bnever|\bneither|\bnor|\u2260|!=)(?!,)"
    rf"(?: (?:think|believe|considered|(?:look|seem|sound)(?: like| to)?))?{LEAD}"
    r"(?-i:(?:really )?(?:an? |in |by )?)"
    r"|(?-i:\bno )|\bnon-)\Z"
)
_DENIED_AFTER = re.compile(
    rf"(?i)(?:[ )(:,*\u2014{BOLD}-]|is|are|was|also|would be)*"
    r"(?:wrong|incorrect|(?:not|n't) (?:right|correct|the (?:answer|right|correct))|[\u2717\u274c])"
)
_NOT_ITS_OWN = re.compile(
    r"(?i)\b(?:than|unlike|followed by|instead of|rules? out|eliminate"
    r"|common (?:mistake|error) is(?: to \w+)?"
    rf"|(?:some|many|others)(?: people)?(?: might| may| would)? (?:think|say|pick|choose)){LEAD}\Z"
)
_DOUBTED = re.compile(
    rf"(?i)\b(?:or|maybe|perhaps|possibly|alternatively|(?:might|may|could)(?: also| well)? be){LEAD}\Z"
)
_PAIRED = re.compile(rf"(?i)(?:{MARKUP}|,)*(?:and|to|&|/){LEAD}")
_LISTED = re.compile(rf"(?:{MARKUP}|[,;{DECLARES}])*")
_ENDS = re.compile(rf"(?:(?!\n){MARKUP})*(?:[.,;!?\n]|\Z|and\b|or\b|[A-Z]\b|\d)")
_DECLARED = re.compile(rf"(?i){DECLARES}{LEAD}\Z")
_CLAUSE_BREAK = re.compile(r"[.,;:!?\n(]|\b(?:but|and|while|because|since)\b")
_NEAR = 60


class Mention(NamedTuple):
    """A possible answer in a marked text. `value` is None for one that cannot be read, such as `3,14`."""

    start: int
    end: int
    value: Hashable
    is_label: bool = False


def marked(text: str) -> str:
    """The text without LaTeX, and with one sign for "the answer is", `####`, `\\boxed` and the like."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


class Statements:
    """A marked reply. `standing` are its mentions after its last correction, less those that it denies."""

    def __init__(self, text: str, mentions: Sequence[Mention]) -> None:
        self.text = text
        self._starts = [0, *(found.end() for found in _SENTENCE_END.finditer(text))]
        denied = {one.value: one.start for one in mentions if self._is_denied(one)}
        self._kept = [
            one
            for one in mentions
            if one.start > denied.get(one.value, -1) and not self.follows(_NOT_ITS_OWN, one)
        ]
        last = self._kept[-1].start if self._kept else 0
        corrected = max((one.start() for one in CORRECTS.finditer(text, 0, last)), default=0)
        is_withdrawn = _WITHDRAWS.search(text, mentions[-1].end if mentions else 0) or self._declines(
            mentions
        )
        self.standing = [] if is_withdrawn else [one for one in self._kept if one.start >= corrected]

    def follows(self, pattern: re.Pattern[str], mention: Mention) -> bool:
        """`pattern` ends in `\\Z`."""
        return bool(pattern.search(self.text, max(mention.start - _NEAR, 0), mention.start))

    def precedes(self, pattern: re.Pattern[str], mention: Mention) -> bool:
        return bool(pattern.match(self.text, mention.end, mention.end + _NEAR))

    def is_declared(self, mention: Mention) -> bool:
        return self.follows(_DECLARED, mention)

    def sentence_of(self, mention: Mention) -> int:
        """Where it starts."""
        return self._starts[bisect(self._starts, mention.start) - 1]

    def clause_around(self, mention: Mention) -> str:
        """Without the mention itself."""
        before = _CLAUSE_BREAK.split(self.text[max(mention.start - 2 * _NEAR, 0) : mention.start])[-1]
        return f"{before} {_CLAUSE_BREAK.split(self.text[mention.end : mention.end + 2 * _NEAR])[0]}"

    def is_concluded(self, mention: Mention) -> bool:
        return bool(CONCLUDES.match(self.text, self.sentence_of(mention)))

    def with_rivals(self, answer: Mention) -> list[Mention]:
        """The answer, and any other that is offered beside it, as in "12 or 13" and "A, B, C"."""
        first = last = self._kept.index(answer)
        while last + 1 < len(self._kept) and self._kept[last + 1].value == answer.value:
            last += 1
        pairs = (self._kept[max(first - 1, 0) : first + 1], self._kept[last : last + 2])
        rivals = [one for pair in pairs if len(pair) == 2 and self._are_rivals(*pair) for one in pair]
        return sorted([answer, *(one for one in rivals if one.value != answer.value)])

    def _are_rivals(self, one: Mention, other: Mention) -> bool:
        between = self.text[one.end : other.start]
        is_change = self.text.endswith(("from ", "from $"), 0, one.start)
        is_apart = "\n\n" in between or ("\n" in between and self.is_declared(other))
        return len(between) < _NEAR and bool(
            _DOUBTED.search(between)
            or (between == ". " and self._is_counted(one) and self._is_counted(other))
            or (_PAIRED.fullmatch(between) and not is_change)
            or (_LISTED.fullmatch(between) and self.precedes(_ENDS, other) and not is_apart)
        )

    def _is_counted(self, mention: Mention) -> bool:
        """As in "10. 11. 12."."""
        return (
            self.text[mention.start].isdigit()
            and self.sentence_of(mention) == mention.start
            and self.precedes(_ENDS, mention)
        )

    def _declines(self, mentions: Sequence[Mention]) -> bool:
        """Whether it says that it has no answer, and gives none after all. An option may have those words."""
        taken = {at for one in mentions for at in range(one.start, one.end)}
        ends = [
            one.end()
            for one in _DECLINES.finditer(self.text)
            if one.end() - 1 not in taken and not self._explains(one)
        ]
        return bool(ends) and not any(
            one.start >= ends[-1] and (self.follows(_AFTER_ALL, one) or self.is_concluded(one))
            for one in self._kept
        )

    def _explains(self, found: re.Match[str]) -> bool:
        """As in "No, there is not enough information"."""
        return bool(_GOES_ON.search(self.text, max(found.start() - _NEAR, 0), found.start()))

    def _is_denied(self, mention: Mention) -> bool:
        return self.follows(_DENIED_BEFORE, mention) or self.precedes(_DENIED_AFTER, mention)
