"""The rules for Mandarin."""

import re

from tts_core.text.spelling.numerals import MAX_DIGITS, number_words
from tts_core.text.spelling.rules import (
    CIRCLED_NUMBER,
    VULGAR_FRACTION,
    Match,
    Rule,
    any_of,
    as_slashed,
    follows,
    precedes,
    rewrite,
    table,
)

_NUMBER = r"(?<!\d)\d++(?:\.\d++)?"
_AMOUNT = f"{_NUMBER}(?:到{_NUMBER})?"
_DASH = " ?[-–—~～－] ?"
_CURRENCIES = table("¥|RMB|CNY 元, $|US$|USD 美元, HK$|HKD 港元, €|EUR 欧元, £|GBP 英镑, ₩ 韩元, ₹ 卢比, ₽ 卢布")
_UNITS = table(
    "km 公里, m 米, cm 厘米, mm 毫米, nm 纳米, kg 千克, g 克, mg 毫克, t 吨, L 升, ml|mL 毫升, h 小时, min 分钟,"
    "s 秒, ms 毫秒, m²|m2|㎡ 平方米, km²|km2 平方公里, cm² 平方厘米, m³|m3 立方米, °C 摄氏度, °F 华氏度, ° 度,"
    "Hz 赫兹, kHz 千赫兹, MHz 兆赫兹, W 瓦, kW 千瓦, kWh 千瓦时, V 伏, mAh 毫安时, dB 分贝"
)
_UNIT = any_of(_UNITS) + r"(?![A-Za-z\d])"
_SIGNS = {
    "+": "加",
    "×": "乘",
    "*": "乘",
    "÷": "除以",
    "=": "等于",
    ">": "大于",
    "<": "小于",
    "≥": "大于等于",
    "≤": "小于等于",
}
# 2 is 两 before these measure words, and 二 elsewhere.
_MEASURE_WORD = (
    "(?!年级|年級|次方|分之)(?:[个個位只隻条條张張本件次天周週年岁歲人名家台辆輛种種杯瓶碗块塊元毛角斤吨噸米克升倍点點份双雙"
    "对對把支枝棵颗顆粒片篇首部场場间間座套项項句遍趟顿頓口头頭匹箱包袋盒枚门門节節段类類款秒万萬亿億千百]"
    "|小时|小時|分钟|分鐘|公[里斤顷]|[厘毫]米|[美欧港日]元|英镑|星期|平方)"
)
_PHONE = r"(?:\+\d{1,3}[ -]?)?(?:1[3-9]\d[ -]\d{4}[ -]\d{4}|0\d{2,3}[ -]\d{7,8}|[48]00-\d{3,4}-\d{3,4})|\+86 ?\d{11}"
_RESULT = "的?(?:比分|战胜|击败|获胜|领先)"
_CALL_CUE = r"(?:电话|電話|手机|手機|号码|號碼|热线|熱線|拨打|撥打|致电|尾号|分机)[是为為:：]? ?"
_CODE_CUE = r"(?:邮编|编号|验证码|密码|账号|单号|工号|学号|房间号?|代码)[是为為:：]? ?"


def digits(written: str, one: str = "一") -> str:
    return "".join(f"零{one}二三四五六七八九"[int(digit)] for digit in written if digit.isdecimal())


def decimal(written: str) -> str:
    whole, point, places = written.partition(".")
    if len(whole) > MAX_DIGITS or (len(whole) > 1 and whole.startswith("0")):
        said = digits(whole)
    else:
        said = number_words(int(whole), "zh", "cardinal").replace("〇", "零")
        said = re.sub("(?<![十零])二(?=[万亿])|二(?=千)", "两", said)
    return f"{said}点{digits(places)}" if point else said


def date(year: str, month: str, day: str) -> str | None:
    return f"{year}年{int(month)}月{int(day)}日" if 1 <= int(month) <= 12 and 1 <= int(day) <= 31 else None


def telephone(written: str) -> str:
    return "加" * written.startswith("+") + digits(written, "幺")


def _time(match: Match) -> str | None:
    if int(match[1]) > 24 or follows(match, "(?:比分|比例|比率)[是为:：]?|以") or precedes(match, _RESULT):
        return None
    said = "两点" if int(match[1]) == 2 else f"{decimal(str(int(match[1])))}点"
    for written, unit in ((match[2], "分"), (match[3], "秒")):
        said += f"{decimal(written)}{unit}" if written and written != "00" else ""
    return said


def _year(match: Match) -> str | None:
    is_span = follows(match, "有|了|达|近|约|过|距今") and match[0].endswith("00")
    return None if is_span or precedes(match, "年(?:的?历史|之久)") else digits(match[0])


def _share(match: Match) -> str:
    sign, amount, unit = match.groups()
    return f"{'负' if sign else ''}{'百' if unit == '%' else '千'}分之{'到'.join(map(decimal, amount.split('到')))}"


def _dash(match: Match) -> str:
    if precedes(match, r"[\d.]+ ?="):
        return "减"
    return "比" if follows(match, r"(?:比分[是为:：]?|以)\d+") or precedes(match, rf"\d+{_RESULT}") else "到"


def _version(match: Match) -> str:
    return "点".join(digits(each) if len(each) > 2 else decimal(each) for each in match[0].split("."))


def _money(match: Match) -> str:
    return re.sub(r"\.0+(?!\d)|(?<=\.\d)0+(?!\d)", "", match[2]) + _CURRENCIES[match[1]]


def _code(match: Match) -> str | None:
    written = match[0]
    if follows(match, _CALL_CUE):
        return telephone(written)
    if precedes(match, _MEASURE_WORD):
        return None
    if re.fullmatch(r"1[3-9]\d{9}", written):
        return telephone(written)
    is_long = len(written) >= 10 and not written.endswith("000")
    is_name = follows(match, f"[A-Za-z]|{_CODE_CUE}") or precedes(match, "房间|室|高校|工程")
    return digits(written) if is_long or is_name else None


def _number(match: Match) -> str:
    is_count = (
        match[0] == "2" and precedes(match, f" ?{_MEASURE_WORD}") and not follows(match, r"第 ?|星期|周|[\d.]|[A-Za-z]")
    )
    return "两" if is_count else decimal(match[0])


_RULES: list[Rule] = [
    CIRCLED_NUMBER,
    (VULGAR_FRACTION, lambda match: "又" * follows(match, r"\d") + as_slashed(match)),
    (r"(?<![\d.])\d{1,3}(?:,\d{3})++(?!\d)", lambda match: match[0].replace(",", "")),
    (r"(?<![\d.])([12]\d{3})([-/.])(\d\d?)\2(\d\d?)(?!\.?\d)[日号]?", lambda match: date(match[1], match[3], match[4])),
    (rf"(?<!\d)(?:{_PHONE})(?!\d)", lambda match: telephone(match[0])),
    (r"(?<![\d.])\d++(?:-\d++)+", lambda match: telephone(match[0]) if follows(match, _CALL_CUE) else None),
    (r"(?<![\d.])\d++(?:\.\d++){2,}", _version),
    (rf"(?<=[\d%‰年月日号点时元万CF°]){_DASH}(?=[¥$€£]?\d)", _dash),
    (r"(?<![\d.])[12]\d{3}(?=(?:[到至][12]\d{3})? ?(?:年|赛季|学年)|[届级款])", _year),
    (r"(?<![\d.])(?:[089]\d(?=年\d\d?月)|[06-9][05](?=后))", lambda match: digits(match[0])),
    (r"(?<![\d.])0(?=[1-9][月日号点时])", ""),
    (rf"(?:(?<![A-Za-z])([-−]))?({_AMOUNT}) ?([%‰])", _share),
    (r"(?<![\d:])(\d\d?)[:：]([0-5]\d)(?:[:：]([0-5]\d))?(?![\d:])", _time),
    (r"(?<=\d)[:：](?=\d)", "比"),
    (r"(?<=[A-Za-z])-(?=\d)", ""),
    (rf"[-−](?={_AMOUNT} ?(?:°C|度|摄氏度))", "零下"),
    (r"(?<![-\d])[-−](?=[¥$€£]?\d)", "负"),
    (rf"({any_of(_CURRENCIES)}) ?({_AMOUNT}[万亿]*)(?:[美欧港]?元)?", _money),
    (rf"({_AMOUNT}) ?({_UNIT})/({_UNIT})", lambda match: f"每{_UNITS[match[3]]}{match[1]}{_UNITS[match[2]]}"),
    (rf"(?<![A-Za-z])({_NUMBER}) ?({_UNIT})", lambda match: match[1] + _UNITS[match[2]]),
    (rf"(?<=[元次])/({_UNIT}|[\u4e00-\u9fff])", lambda match: "每" + _UNITS.get(match[1], match[1])),
    (r"(?<![\d/.])(\d++)/(\d++)(?![/.]\d)", lambda match: f"{decimal(match[2])}分之{decimal(match[1])}"),
    (rf"(?<=\d) ?({any_of(_SIGNS)}) ?(?=[\d负])", lambda match: _SIGNS[match[1]]),
    (r"(?<![\d.])\d{3,}+(?!\.\d)", _code),
    (_NUMBER, _number),
]


def spell_chinese(text: str) -> str:
    return rewrite(text, _RULES, spaced=False)
