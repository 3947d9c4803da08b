"""Any text as LaTeX that needs no package, in pdfLaTeX, XeLaTeX or LuaLaTeX."""

import re
import unicodedata

from glmfit.report.sheet import printable

#: Sets a character where the document's font has it, and otherwise its stand-in.
#: Under pdfLaTeX, only a document that is set up for Cyrillic has more characters than those written out here.
STAND_IN_MACRO = "\n".join(
    [
        r"\providecommand{\glmfitchar}[2]{\ifnum0\ifdefined\Umathchar\iffontchar\font`#1 1\fi\else",
        r"\ifcsname\encodingdefault\string\cyra\endcsname\ifcsname u8:\detokenize{#1}\endcsname1\fi\fi\fi>0",
        r"#1\else#2\fi}",
    ]
)
STAND_IN = r"\glmfitchar"


def _commands(form: str, listed: str) -> dict[str, str]:
    """Each word is a character, followed by the name of its command."""
    return {word[0]: form % word[1:] for word in listed.split()}


_GREEK = """αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho ςvarsigma
σsigma τtau υupsilon φphi χchi ψpsi ωomega ϑvartheta ϕphi ϖvarpi ϱvarrho ϵepsilon ɛvarepsilon ΓGamma ΔDelta ΘTheta
ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega"""
_MATH = """×times ÷div ≥geq ≤leq ⩾geq ⩽leq ≧geq ≦leq ±pm ∓mp ∞infty ≠neq ≈approx ≃simeq ≅cong ≡equiv ∼sim ∝propto ≪ll
≫gg √surd ∑Sigma ∏Pi ∆Delta ∂partial ∇nabla ∫int ∈in ∉notin ⊂subset ⊃supset ⊆subseteq ⊇supseteq ∩cap ∪cup ∅emptyset
∀forall ∃exists ¬neg ∧wedge ∨vee ⊥perp ∥parallel ⋅cdot ∙bullet ∘circ ∗ast ⊕oplus ⊗otimes ←leftarrow →rightarrow
↑uparrow ↓downarrow ↔leftrightarrow ↗nearrow ↘searrow ⇐Leftarrow ⇒Rightarrow ⇔Leftrightarrow ⟨langle ⟩rangle ℓell
★star △bigtriangleup ▽bigtriangledown ♠spadesuit ♣clubsuit ♡heartsuit ♢diamondsuit ♭flat ♯sharp"""
_TEXT = """ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi ȷj ¡textexclamdown ¿textquestiondown –textendash ‒textendash —textemdash
―textemdash ‘textquoteleft ’textquoteright ʻtextquoteleft ʼtextquoteright “textquotedblleft ”textquotedblright …dots
§S ¶P ‡ddag •textbullet ·textperiodcentered °textdegree ©textcopyright ®textregistered ™texttrademark ‰textperthousand
№textnumero ¦textbrokenbar €texteuro £pounds ¥textyen ¢textcent ¤textcurrency ₩textwon ₦textnaira ₱textpeso ₫textdong
฿textbaht ₤textlira ₡textcolonmonetary ƒtextflorin ~textasciitilde ^textasciicircum \\textbackslash"""
# LaTeX's default encoding lacks these, but it always knows T1.
_IN_T1 = r"{\fontencoding{T1}\selectfont%s}"
_T1 = """«guillemotleft »guillemotright ‹guilsinglleft ›guilsinglright „quotedblbase ‚quotesinglbase ðdh ÐDH þth ÞTH
đdj ĐDJ ŋng ŊNG"""
_WRITTEN = (
    {character: "\\" + character for character in "&%$#_{}"}
    # A bracket or star at the start of a row would be read as an argument of the \\ before it.
    | {character: "{" + character + "}" for character in "[]*`"}
    | {character: f"${character}$" for character in "<>|"}
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX"))
    | _commands(r"$\%s$", f"{_GREEK} {_MATH}")
    | _commands(r"\%s{}", _TEXT)
    | _commands(_IN_T1 % r"\%s", _T1)
    | {"~": r"$\sim$", "−": "$-$", "²": "$^2$", "†": r"$^\dagger$", '"': r"\texttt{\char34}", "ο": "$o$", "′": "$'$"}
    | {"\u2010": "-{}", "\u2044": "/", "\u00a0": "~", "\u00ad": r"\-", "\u200b": r"\allowbreak{}"}
    | {"ħ": r"\makebox[0pt][l]{\kern-.07em\={}}h", "ŧ": r"\makebox[0pt][l]{-}t"}
    | {"Ħ": r"\makebox[0pt][l]{\raisebox{1.2ex}{\rule{.75em}{.04em}}}H", "Ŧ": r"\makebox[0pt][l]{\kern.2em-}T"}
)
_CURRENCIES = {"₹": "INR", "₽": "RUB", "₺": "TRY", "₴": "UAH", "₪": "ILS", "₸": "KZT", "₵": "GHS", "₲": "PYG"}
_ABOVE = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c", "`'^~=u.\"rHv"))
_BELOW = {"\u0323": "d", "\u0326": "textcommabelow", "\u0327": "c", "\u0331": "b"}
_CEDILLA, _OGONEK, _HOOK, _HORN = "\u0327", "\u0328", "\u0309", "\u031b"
_FORMS = {"<super>": r"\textsuperscript{%s}", "<sub>": r"\textsubscript{%s}"}
# A character with its combining marks.
_LETTER = re.compile(".[\u0300-\u036f]*")


def escape(text: str, has_macro: bool = True) -> str:
    """Without `STAND_IN_MACRO`, a character that LaTeX has no command for is always written as its stand-in."""

    def written(match: re.Match[str]) -> str:
        letter = match[0]
        if (command := _written(letter)) is None:
            return "".join(_written(part) or _stand_in(part, has_macro) for part in letter)
        # A font's own letter is better than one that is pieced together. ^^^^ names it in XeTeX and LuaTeX.
        is_pieced = has_macro and r"\makebox" in command and len(letter) == 1 and ord(letter) <= 0xFFFF
        return f"{STAND_IN}{{^^^^{ord(letter):04x}}}{{{command}}}" if is_pieced else command

    return re.sub("-(?=-)", "-{}", _LETTER.sub(written, unicodedata.normalize("NFC", printable(text))))


def needs_stand_in(character: str) -> bool:
    return _written(character) is None and character not in (*_ABOVE, *_BELOW) and printable(character) != " "


def _stand_in(character: str, has_macro: bool) -> str:
    name = _CURRENCIES.get(character, f"U+{ord(character):04X}")
    text = f"{{\\scriptsize[{name}]}}\\allowbreak{{}}"
    # LuaTeX takes the replacement character for a fault in its input.
    return f"{STAND_IN}{{{character}}}{{{text}}}" if has_macro and character != "\ufffd" else text


def _written(letter: str) -> str | None:
    if letter in _WRITTEN or letter.isascii():
        return _WRITTEN.get(letter, letter)
    if len(apart := unicodedata.normalize("NFD", letter)) > 1:
        return _accented(apart[0], apart[1:])
    # Ligatures, fractions, superscripts, wide letters and spaces are spelled in other characters.
    form, *codes = unicodedata.decomposition(letter).split() or [""]
    parts = [_written(part) for part in _LETTER.findall("".join(chr(int(code, 16)) for code in codes))]
    if not parts or None in parts:
        return None
    # 1½ must not read as 11/2.
    return (r"\,%s" if form == "<fraction>" else _FORMS.get(form, "%s")) % "".join(map(str, parts))


def _accented(base: str, marks: str) -> str | None:
    if (text := _written(base)) is None or not set(marks) <= {*_ABOVE, *_BELOW, _OGONEK, _HOOK, _HORN}:
        return None
    above = [mark for mark in marks if mark in _ABOVE or mark == _HOOK]
    if above and base in "ij":
        text = f"\\{base}{{}}" if above[0] == _HOOK or _OGONEK in marks else f"\\{base}"
    # TeX puts one accent on a plain letter. Any others are laid over it, each above the last.
    height = 0.55 if base.isupper() else 0.0
    if _OGONEK in marks:
        text = _IN_T1 % f"\\k{{{text}}}"
    elif above and above[0] in _ABOVE and not text.startswith(("$", "{")):
        text, height = f"\\{_ABOVE[above.pop(0)]}{{{text}}}", height + 0.45
    for mark in (mark for mark in marks if mark in _BELOW):
        text = f"\\{_BELOW[mark]}{{{text}}}"
    if _CEDILLA in marks and (len(marks) > 1 or base.lower() not in "cgklnrst"):
        # XeLaTeX's default font has no cedilla to put under other letters.
        text = _IN_T1 % text
    width = 0.3 if base in "iIjlι" else 0.75 if base.isupper() else 0.5
    for mark in above:
        sign = r"\raisebox{.25ex}{'}" if mark == _HOOK else f"\\{_ABOVE[mark]}{{}}"
        text += f"\\makebox[0pt]{{\\kern-{width}em\\raisebox{{{height:.2f}ex}}{{{sign}}}}}"
        height += 0.45
    if _HORN in marks:
        text += f"\\makebox[.07em]{{\\kern-.1em\\raisebox{{{0.3 if base.isupper() else -0.3}ex}}{{'}}}}"
    return text
