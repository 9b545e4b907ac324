# ruff: noqa: RUF001
"""The texts of the check `tokenizer`, by case.

They keep to characters of Unicode 13, since engines have tables of several versions, and use no alias.
"""

from collections.abc import Sequence

from crux_contracts.echo.vocabulary import alias

DELAY = 384
"""The most tokens that a tokenizer's model reads back."""
CODES = 1021
"""It reads a token back as the alias of its id modulo this."""
MARK = alias(CODES)
"""A token that we add, to put on both sides of a text."""

_MOST_ADDED, _LONGEST_ADDED = 24, 48

TEXTS: dict[str, tuple[str, ...]] = {
    "words": (
        "The ferry leaves at dawn, and the harbour is quiet until it returns.",
        " parseHTTPHeader snake_case_name kebab-case XMLToJSON iPhone McAllister ALLCAPS mississippi",
        "aaaaaaa abababab zzz unbelievably antidisestablishmentarianism, hmmmmm",
    ),
    "white-space": (
        "  one two  three   four     five" + " " * 27 + "far ",
        "\nup\n\ndown\n\n\nleft \n right  \n\n  in\n \n \nout\r\nback\r\n\r\nagain\rover\n",
        "\tif ready:\n\t\tgo()\n    else:\n        wait()\n\n\t \t mixed\t\t\n   ",
    ),
    "rare-white-space": (
        "no\u00a0break \u00a0thin\u2009gap\u2003\u2003wide\u3000full \u3000 line\u2028page\u2029end",
        "tab\x0bform\x0c\x0cfeed next\x85 \x85line zero\u200bwidth \ufeffmark soft\u00adhyphen",
        "unit\x1f \x1fgroup\x1c\x1d bell\x07 \x1b[31mred\x1b[0m rub\x7fout",
    ),
    "digits": (
        "7 42 365 2048 86400 604800 1048576 31536000 000 0007 1111111111111",
        "-3.50 +1e-09 1,250,000 12:45:09 v2.10.3 0x1F4 3rd 4x4 a1b22c333 $99 15%  8\n9\n\n10  11",
        "x² 10³⁴ ½ 3¼ Ⅻ ①②③④ ٤٥٦٧٨ ४२०० １２３４ 二〇二四",
    ),
    "contractions": (
        "I'm sure she's right: we'll see, they'd go, you've won, we're late, don't wait.",
        "I'M SURE SHE'S RIGHT: WE'LL SEE, THEY'D GO, YOU'VE WON, WE'RE LATE, DON'T We'Re we'lL",
        "'tis o'clock 'sample' 'Tea' O'Reilly O'Malley rock'n'roll dogs' ''s it’s l'été 90's\n's",
    ),
    "punctuation": (
        'Wait... what?! (really) [yes] {no} "so" -- fine;\nnext.\n\nthen:\r\n#tag @name .hidden _under',
        "a+=b; c->d::e <= f && !g || ~h^i `j` $k \\n */\n// end\n/path/to/file?q=1&r=2 <0x0A> <b>",
        "«oui» „ja“ ¿qué? — … § 5 © €9 ±∞ → 「はい」、。 ======== ######## )))]]]",
    ),
    "scripts": (
        "Größe añejo œuvre źdźbło Việt ırmak; Поезд уходит утром. Το πλοίο φεύγει. Գնացք მატარებელი",
        "渡轮在黎明出发。船は夜明けにフェリー乗り場を出ます。 배는 새벽에 떠난다 abc漢字def 𠮷野",
        "تغادر السفينة فجرًا. הספינה יוצאת בבוקר. መርከብ ᏣᎳᎩ 𐌰𐌱𐌲 𝐁𝐨𝐥𝐝",
    ),
    "capitals": (
        "ÉcoleÉté étéÉcole ÜBERGröße straßeÖl İstanbul ǅungla",
        "приветМир ПРИВЕТмир ΚαλήΜέρα 漢字Abc abc漢字ABC",
    ),
    "combining-marks": (
        "नाव सुबह निकलती है। படகு காலையில் เรือออกตอนเช้า নৌকা",
        "سَفِينَة שָׁלוֹם می\u200cروم q\u0307\u0323x z\u0336a\u0336p \u0301alone 5\u0305 !\u0301",
    ),
    "normal-forms": (
        "cafe\u0301 caf\u00e9 A\u030angstro\u0308m \u212bngstr\u00f6m \u1112\u1161\u11ab \ud55c",
        "\ufb01ne Ｆｕｌｌ ｶﾀｶﾅ ™ \u2126 \u03a9",
    ),
    "emoji": (
        "ok👍 👍🏽 🚢🚢🚢 ❤\ufe0f ❤ done✅\n🎉!",
        "👩\u200d🔬 👨\u200d👩\u200d👧 🇳🇴🇵🇹 7\ufe0f\u20e3 🏳\ufe0f\u200d🌈 \ufffd \ue000 \U0010fffd",
    ),
}

CASES = (*TEXTS, "special-tokens", "added-tokens")


def corpus(added: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """With texts around a tokenizer's own added tokens, if it has any."""
    usable = [one for one in added if len(one.encode()) <= _LONGEST_ADDED]
    if not usable:
        return dict(TEXTS)
    first, last = usable[0], usable[-1]
    beside = (
        f"{first}user\nHello there.{last}\n",
        f"before {first} after  {last}  12{first}34",
        f"{last}{first}{first}'s\n\n{last}\n\n",
        f"{first[:-1]} {first[1:]} {first[:1]}{first}{first[-1:]} {last.swapcase()}",
    )
    sample = usable[:: -(-len(usable) // _MOST_ADDED)]
    rows = tuple("x".join(sample[at : at + 4]) for at in range(0, len(sample), 4))
    return TEXTS | {"special-tokens": beside, "added-tokens": rows}
