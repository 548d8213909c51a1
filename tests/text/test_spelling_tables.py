# ruff: noqa: E501
"""The languages that are read from CLDR and a table. The sentences and their readings are model-written."""

import random
import re
import subprocess
import sys

import pytest

from tts_core.evaluate.words import comparable_words
from tts_core.text.reader import Reader
from tts_core.text.script import Script, read
from tts_core.text.spelling import spell_out
from tts_core.text.spelling.cldr.table import TABLE_LANGUAGES
from tts_core.text.tokenizer import TextConfig

READINGS = """
de => am 3. Mai, am 09.04.2026, vom 1.-3. Juni => am dritten Mai, am neunten April zweitausendsechsundzwanzig, vom ersten bis dritten Juni
de => in die 3. Klasse, in der 2. Klasse, sein 50. Geburtstag => in die dritte Klasse, in der zweiten Klasse, sein fünfzigster Geburtstag
de => Es waren 12. Dann kam er am 3. Das war gut. => Es waren zwölf. Dann kam er am dritten. Das war gut.
de => um 16:42 Uhr, um 1:05, von 9.30-17.00 Uhr => um sechzehn Uhr zweiundvierzig, um ein Uhr fünf, von neun Uhr dreißig bis siebzehn Uhr
de => 3 Mio. € oder 1 €, 2,50 €, 0,99 €, 5,- € => drei Millionen Euro oder ein Euro, zwei Euro fünfzig, neunundneunzig Cent, fünf Euro
de => z. B. 10-15 Minuten usw. Mit 1 Kind, nach 1 Stunde => zum Beispiel zehn bis fünfzehn Minuten und so weiter. Mit einem Kind, nach einer Stunde
de => Ludwig XIV. starb 1715, 1500 Gäste kamen => Ludwig der vierzehnte starb siebzehnhundertfünfzehn, eintausendfünfhundert Gäste kamen
de => 2½ l, 3/4 kg, 3:2, -5 °C, 5 l/100 km => zweieinhalb Liter, drei viertel Kilogramm, drei zu zwei, minus fünf Grad Celsius, fünf Liter pro einhundert Kilometer
es => 21 años, 1 casa, 200 vacas, 1 problema. Somos 21. => veintiún años, una casa, doscientas vacas, un problema. Somos veintiuno.
es => el 3er piso, la 2.ª vez, la Dra. Ruiz, el n.º 1 del mundo => el tercer piso, la segunda vez, la doctora Ruiz, el número uno del mundo
es => el 12/10/1492 a la 1:15 => el doce de octubre de mil cuatrocientos noventa y dos a la una y quince
es => 2,50 €, 5 M€, 21 %, 3/4 l, 1/2 hora => dos euros con cincuenta céntimos, cinco millones de euros, veintiuno por ciento, tres cuartos de litro, media hora
es => siglo XXI, Felipe VI, Isabel II => siglo veintiuno, Felipe sexto, Isabel segunda
es-MX => $250, $1,250.50 o US$20 => doscientos cincuenta pesos, mil doscientos cincuenta pesos con cincuenta centavos o veinte dólares estadounidenses
fr => le 14/07/2025 à 18h42, le 01/05/2024 à 1 h => le quatorze juillet deux mille vingt-cinq à dix-huit heures quarante-deux, le premier mai deux mille vingt-quatre à une heure
fr => les 1ers, la 1re, 42e, XIXe-XXe siècles, Louis XIV => les premiers, la première, quarante-deuxième, dix-neuvième à vingtième siècles, Louis quatorze
fr => M. Dupont a 21 filles, 1 livre, 1 £ et 3 M€ => monsieur Dupont a vingt-et-une filles, un livre, une livre sterling et trois millions d'euros
fr => −5 °C, 3/4 des gens, 300 k€, 06 12 34 56 78 => moins cinq degrés Celsius, trois quarts des gens, trois cent mille euros, zéro six, douze, trente-quatre, cinquante-six, soixante-dix-huit
it => il 1° maggio alle 16.30, la 2ª volta, 30°C => il primo maggio alle sedici e trenta, la seconda volta, trenta gradi Celsius
it => 1 casa, 1 studente, 21 anni, 3 mln di €, il 5 ha vinto => una casa, uno studente, ventun anni, tre milioni di euro, il cinque ha vinto
it => XX secolo, il dott. Rossi, 10-15 minuti => ventesimo secolo, il dottor Rossi, da dieci a quindici minuti
nl => op 05-12-1905 om 14.30 uur, de 3e keer => op vijf december negentienhonderd vijf om veertien uur dertig, de derde keer
nl => in 1900, 1984 en 2024 => in negentienhonderd, negentienhonderd vierentachtig en tweeduizend vierentwintig
ru => из 3, в 2024 году, с 3 детьми => из трёх, в две тысячи двадцать четвёртом году, с тремя детьми
tr => ₺25, %50 => yirmi beş Türk lirası, yüzde elli
nl => bijv. € 2,50, € 3 mln, 1½ uur, Willem III => bijvoorbeeld twee euro vijftig, drie miljoen euro, anderhalf uur, Willem de derde
pl => 12 kwietnia 1961 r. i w 1990 r. w XIX w. => dwunastego kwietnia tysiąc dziewięćset sześćdziesiątego pierwszego roku i w tysiąc dziewięćset dziewięćdziesiątym roku w dziewiętnastym wieku.
pl => o 16:42, przed 15:00, na 3. piętrze => o szesnastej czterdzieści dwa, przed piętnastą, na trzecim piętrze
pl => 2 książki, 2 koty, z 3 kolegami, 5 studentów => dwie książki, dwa koty, z trzema kolegami, pięciu studentów
pl => 2,50 zł, do 5 tys. zł, 10-15 minut => dwa złote pięćdziesiąt groszy, do pięciu tysięcy złotych, od dziesięciu do piętnastu minut
pt-BR => R$ 45,90, R$ 3 milhões, R$ 10 mil => quarenta e cinco reais e noventa centavos, três milhões de reais, dez mil reais
pt-BR => em 01/05/2024 às 2h30, 200 casas, 2 dias, 3º andar => em primeiro de maio de dois mil e vinte e quatro às duas horas e trinta minutos, duzentas casas, dois dias, terceiro andar
ru => 12 апреля 1961 года, в 1940 г., в 1900 году => двенадцатого апреля тысяча девятьсот шестьдесят первого года, в тысяча девятьсот сороковом году, в тысяча девятисотом году
ru => в 80-е годы, в XIX в., при Екатерине II, с 5 по 7 мая => в восьмидесятые годы, в девятнадцатом веке, при Екатерине второй, с пятого по седьмое мая
ru => 2 книги, 2 стола, 1 окно, с 3 друзьями, о 22 домах => две книги, два стола, одно окно, с тремя друзьями, о двадцати двух домах
ru => 500 руб. в кассе, до 5 млрд ₽, в 5 км от нас => пятьсот рублей в кассе, до пяти миллиардов рублей, в пяти километрах от нас
ru => с 9:00 до 18:30, при -20 °C, 0,5 л => с девяти часов до восемнадцати часов тридцати минут, при минус двадцати градусах Цельсия, ноль целых пять десятых литра
hi => 15/08/1947, 5:00 बजे, ₹45.50, ₹5 लाख, २५% => पन्द्रह अगस्त उन्नीस सौ सैंतालीस, पाँच बजे, पैंतालीस रुपये पचास पैसे, पाँच लाख रुपये, पच्चीस प्रतिशत
ar => ٢٠٪ ثم ١٢٬٥٠٠ ثم ٣٫٥ => عشرون بالمئة ثم اثنا عشر ألف وخمسمائة ثم ثلاثة فاصلة خمسة
ar => الساعة 4:11 ثم $5 => الساعة الرابعة وإحدى عشرة دقيقة ثم خمسة دولارات
ja => 2025/04/18の9:00〜16:30、¥1,200、3.5%、気温は-5℃ => 二千二十五年四月十八日の九時から十六時三十分、千二百円、三点五パーセント、気温は摂氏マイナス五度
vi => ngày 30/4 lúc 8h20, 45.000đ, 7% => ngày ba mươi tháng tư lúc tám giờ hai mươi phút, bốn mươi lăm nghìn đồng, bảy phần trăm
de => Mo.–Fr. 8–18 Uhr, Sa. 9:30 Uhr, um 20.15 => Montag bis Freitag acht bis achtzehn Uhr, Samstag neun Uhr dreißig, um zwanzig Uhr fünfzehn
de => 1. Öffne 2 EL nach 2:30 Std. am 1./2. Mai => erstens, Öffne zwei Esslöffel nach zwei Stunden dreißig Minuten am ersten und zweiten Mai
de => 5. Die Frist ist 03/2024 => fünftens, Die Frist ist März zweitausendvierundzwanzig
de => 3x - y = 5, (a + b)^2, 2x täglich => drei x minus y gleich fünf, (a plus b) hoch zwei, zweimal täglich
es => de lun. a vie. a las 21:00 h, 500 grandes empresas => de lunes a viernes a las veintiuna horas, quinientas grandes empresas
es => de mar a mar, el 15 ene. 2024 => de mar a mar, el quince de enero de dos mil veinticuatro
fr => du lun. au ven., 1 c. à s., 1m80, 1 semestre => du lundi au vendredi, une cuillère à soupe, un mètre quatre-vingts, un semestre
it => 1 amica, la 1° volta, 3-5 maggio, 15:30-19:00 => un'amica, la prima volta, dal tre al cinque maggio, dalle quindici e trenta alle diciannove
nl => ma. t/m vr. -2°, verloor met 0-2 => maandag tot en met vrijdag min twee graden, verloor met nul tegen twee
pl => przy ul. Długiej 5/12 w godz. 8–16 => przy ulicy Długiej pięć przez dwanaście w godzinach od ósmej do szesnastej
pl => w latach 1939–1945 => w latach tysiąc dziewięćset trzydziestym dziewiątym – tysiąc dziewięćset czterdziestym piątym
pt-BR => 12x na 3ª-feira, venceu por 2 x 1 => doze vezes na terça-feira, venceu por dois a um
ru => 1 ч. л. соли и 1/2 стакана, пн–пт => одна чайная ложка соли и пол стакана, понедельник – пятница
ja => 3/15に1/3、12/25から => 三月十五日に三分の一、十二月二十五日から
vi => tháng 03/2024 => tháng ba năm hai nghìn không trăm hai mươi tư
ru => с 03/2024 в 1 упаковке => с марта две тысячи двадцать четвёртого в одной упаковке
it => 10 €/ora => dieci euro all'ora
sv => -5 °C, 3,5 %, 2 € => minus fem grader Celsius, tre komma fem procent, två euro
"""


@pytest.mark.parametrize(
    ("language", "written", "spoken"), [line.split(" => ") for line in READINGS.strip().split("\n")]
)
def test_text_is_read_as_a_person_would(language, written, spoken):
    assert spell_out(written, language) == spoken


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("de", "Das ist meine Art. Max kam mit Vitamin C. Er sagte nichts, ca va."),
        ("es", "Yo vi a Luis. La X marca el lugar. Es un buen cap."),
        ("fr", "Vive la vie. Ver de terre. J'aime l'art. Le vol. Il vint."),
        ("it", "I cani vi vedono. Il sig non c'è."),
        ("pl", "Dałem im. I tak nie wiem. To jest ok"),
        ("pt", "Eu vi o X vermelho. Dez dias."),
        ("ru", "Я дал им. Он ел рис. В доме тихо."),
    ],
)
def test_plain_words_stay(language, text):
    assert spell_out(text, language) == text


@pytest.mark.parametrize("language", [*sorted(TABLE_LANGUAGES), "tr", "th"])
def test_odd_text_keeps_its_words_and_no_digit_or_inner_mark(language):
    pieces = [*"0011259   ..,,:/-–−+€$%°½hM", "12", "000", "2024", "km", "XIV", "er", "º", "9" * 20, " mln "]
    rng = random.Random(0)
    for _ in range(150):
        text = " ".join(f"zzz {''.join(rng.choices(pieces, k=rng.randint(1, 9)))} zzz".split())
        spelled = spell_out(text, language)
        assert spelled.startswith("zzz") and spelled.endswith("zzz"), text
        assert not re.search(r"[\d_#{}ʰ‒€$]", spelled), text


def test_a_number_of_any_length_is_read():
    assert spell_out(f"{'7' * 5000} €", "fr") == "sept " * 5000 + "euros"


def test_a_dot_that_belongs_to_a_number_or_a_short_form_ends_no_sentence():
    text = "Am 3. Mai kamen ca. 5 Mio. Gäste. Es waren 12. Dann ging Dr. Lee."
    parts = Script(Reader(TextConfig(spell_out="de"))).feed(text, is_last=True)
    assert [part.spoken for part in parts] == [
        "Am dritten Mai kamen circa fünf Millionen Gäste.",
        "Es waren zwölf.",
        "Dann ging Doktor Lee.",
    ]


@pytest.mark.parametrize(
    ("language", "reference", "heard", "is_right"),
    [
        ("de", "Am 3. Mai um 16:42 Uhr", "am dritten Mai um sechzehn Uhr zweiundvierzig", True),
        ("es-MX", "Cuesta $250", "cuesta 250 pesos", True),
        ("fr", "Il fait -5 degrés", "il fait 5 degrés", False),
        ("eu", "-5 gradu", "5 gradu", False),
    ],
)
def test_scoring_uses_the_same_reading(language, reference, heard, is_right):
    words, heard_words = comparable_words(reference, heard, language)
    assert (words == heard_words) == is_right


def test_the_language_of_the_desktop_changes_nothing(monkeypatch):
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    code = "from tts_core.text.spelling import can_spell_out as can; print(can('de'), can('zu'), can('fr'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False True\n"


def test_say_as_gives_the_order_of_a_date():
    text = '<speak>am <say-as interpret-as="date" format="mdy">05/03/2000</say-as></speak>'
    assert "Mai zweitausend" in read(Reader(TextConfig(spell_out="de")), text)
