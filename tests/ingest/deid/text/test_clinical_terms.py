import pytest

from ingest.deid.text import Scrubber, site_terms
from schemas.settings import Settings
from tests.ingest.deid.text.marking import check


@pytest.mark.parametrize(
    "marked",
    [
        "闭孔内肌肿胀，窦汇充盈缺损，岩尖气化。",
        "左眶及左颊软组织肿胀，左肘未见骨折，余平扫未见异常，结节边清。",
        "肝下缘104mmx58mmx67mm，腹腔内216mmX116mm，12mm-104mm。",
        "Best seen on image #1452, and on images #1460 and #1471 (series #1001, IM1452).",
        "Edema in Kager's fat. History of Myasthenia Gravis and Toxic Megacolon.",
        "On Eliquis and Keytruda. Stopped Xarelto. Given Ativan. Switched to Rybelsus.",
        "PIRADS: 3\nBIRADS 2. Lirads 4. CADRADS 3. LVEF: 55%",
        "左乳结节，BIRADS 3类。甲状腺C-TIRADS 4B类，ACR-TIRADS 4。",
        "Seen with Dr. «Birads», and with «Mary Pirads».",
        "No Hollow Viscus injury. Compared with films from «Cedar Hollow Diagnostic Imaging».",
        "Chart #«1452», and «AB1452» on the wristband.",
        "Discussed with Dr. «Kager» and Dr. «Eliquis».",
        "患者«左平»，男。请«岩坚»医生会诊。",
    ],
)
def test_clinical_words_stay_and_people_go(marked):
    check(Scrubber(), marked)


def test_a_site_adds_words_in_its_settings_and_its_lexicons(tmp_path):
    lexicon = tmp_path / "words.txt"
    lexicon.write_text("[finding]\nOkafor Vance web | 林志强线\n", "utf-8")
    settings = Settings(home=tmp_path, clinical_words=["Featherstone", "ZX4471A", "郑伟杰"], lexicons=[lexicon])
    text = "An Okafor Vance web, seen with Featherstone in place (ZX4471A). 可见林志强线，予郑伟杰。"

    assert Scrubber().scrub(text).count("[") == 5
    assert Scrubber(site_terms=site_terms(settings)).scrub(text) == text


def test_a_site_word_hides_no_person(tmp_path):
    terms = site_terms(Settings(home=tmp_path, clinical_words=["Featherstone", "ZX4471A", "郑伟杰"]))

    check(
        Scrubber(site_terms=terms),
        "Seen by Dr. «Featherstone». Also «Mary Featherstone». MRN «ZX4471A». 姓名：«郑伟杰»",
    )
    check(Scrubber(["Featherstone^Al", "郑伟杰"], site_terms=terms), "With «Featherstone» in place. 予«郑伟杰»。")
