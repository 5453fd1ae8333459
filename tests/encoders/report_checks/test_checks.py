import random

import pytest

from encoders.language import load_language
from encoders.report_checks import check_report
from ingest.formats.text.sections import split_sections
from schemas.settings.worklists import WorklistSettings

# The findings, the impression, the patient's sex, and the kinds of flag.
CASES = """
Small left pleural effusion. | Small right pleural effusion. | | side
Small left pleural effusion. | Small left pleural effusion. | |
Opacity in the right lower lobe. The left lung is clear. | Left lower lobe pneumonia. | | side
Left renal cyst. Right renal calculus. | Right renal calculus. | |
Left renal cyst. Right renal calculus. | Right renal cyst. Left renal calculus. | | side side
Bilateral effusions. | Left effusion. | |
Effusions, left greater than right. | Effusions, right greater than left. | | side
A quorble in the left zindle. | Right zindle quorble. | | side
Calcified right hilar node. | Left atrial enlargement. | |
No left effusion. Right effusion. | Right effusion. | |
左肾见囊性灶，右肾未见异常。 | 右肾囊肿。 | | side
右乳外上象限低回声结节。 | 左乳结节，BI-RADS 3类。 | | side
左肾囊肿，直径2cm左右。 | 左肾囊肿。 | |
双侧胸腔积液，右侧为著。 | 双侧胸腔积液，左侧为著。 | | side
L kidney has a 3 cm cyst. | R renal cyst. | | side
Noncompressible right popliteal vein. | Left lower extremity DVT. | | side
双肺纹理增多，左肺下叶见片状高密度影。 | 右下肺炎症。 | | side
Right basilar scar. | No left pneumothorax after biopsy. | |
The vaginal process of the temporal bone is intact. | Normal. | M |
An IUD is in place. | Normal. | M | sex
双附件未见异常。 | 未见异常。 | M | sex
左侧隐睾。 | 同上。 | F | sex
Small bilateral hydroceles. | As above. | F | sex
Hydrocele of the canal of Nuck. | As above. | F |
The uterus is normal. | Normal. | M | sex
The uterus is normal. | Normal. | F |
The uterus is normal. | Normal. | |
前列腺不大。 | 未见异常。 | F | sex
双侧附件区未见异常。 | 未见异常。 | M | sex
腰椎椎体及双侧附件未见异常。 | 未见异常。 | M |
Status post TAH/BSO. | Normal. | M | sex
Cervical spine and tunica vaginalis are normal. | Normal. | M |
A single fetus. The scrotum is seen. | Normal. | F |
Transgender man. The uterus is normal. | Normal. | M |
A 3 cm mass in the left kidney. | No acute abnormality. | | omission
A 3 cm mass in the left kidney. Gallstones. | Gallstones. | | omission
A 3 cm mass in the left kidney. | Left renal cell carcinoma. | |
A 3 cm mass in the left kidney. | Findings as described above. | |
Old healed rib fracture. | No acute abnormality. | |
右肺上叶见肿块。胆囊结石。 | 胆囊结石。 | | omission
Large pneumothorax. | Large pneumothorax. | | critical
Large pneumothorax. | Stable cardiomegaly, large pneumothorax. | | critical
Large pneumothorax. | Large pneumothorax. Discussed with Dr. [NAME] at 14:05. | |
Large pneumothorax. | Large pneumothorax. The ward was notified by telephone. | |
Large pneumothorax. | Large pneumothorax. We were unable to reach the ward by telephone. | | critical
No pneumothorax. | No pulmonary embolism. | |
Unchanged pneumothorax. | Unchanged pneumothorax. | |
主动脉夹层。 | 主动脉夹层。 | | critical
主动脉夹层。 | 主动脉夹层。危急值已电话通知临床医生。 | |
主动脉夹层。 | 主动脉夹层，请及时联系临床医生。 | | critical
"""
ROWS = [[cell.strip() for cell in line.split("|")] for line in CASES.strip().splitlines()]


@pytest.fixture(scope="module")
def check():
    language, settings = load_language(), WorklistSettings()
    lists = [[*map(language.read_phrase, each)] for each in (settings.critical_findings, settings.important_findings)]
    assert [phrase.as_text for each in lists for phrase in each if phrase.as_text] == []

    def check(findings, impression, sex):
        report = split_sections(f"FINDINGS: {findings}\nIMPRESSION: {impression}")
        return report, check_report(report, sex or None, language.read(report), *lists)

    return check


def test_each_report_gets_its_flags(check):
    found = [[*row[:3], " ".join(flag.kind for flag in check(*row[:3])[1])] for row in ROWS]
    assert [row for row in found if row not in ROWS] == []


def test_a_flag_quotes_sentences_of_its_report_whatever_that_holds(check):
    rng = random.Random(1)
    for _ in range(100):
        halves = (" ".join(row[half][rng.randrange(4) :] for row in rng.sample(ROWS, 3)) for half in (0, 1))
        report, flags = check(*halves, rng.choice("MF"))
        for quote in (quote for flag in flags for quote in (flag.first, flag.second) if quote):
            first, last = quote.words or (quote.start, quote.end)
            assert 0 <= quote.start <= first < last <= quote.end <= len(report.text)
