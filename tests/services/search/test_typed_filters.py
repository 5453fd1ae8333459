"""Which words of a typed query are filters."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.search.typed_filters import reading
from services.search.typed_filters.clinical import true_filters
from services.search.typed_filters.reading import blanked, joined
from tests.encoders.language.archive import language

TODAY = date(2025, 5, 14)
LAST_YEAR = "date_from=2024-01-01 date_to=2024-12-31"
FILTERS = {
    "CT, women over 60, last year": ("", f"modalities=CT sex=F age_min=61 {LAST_YEAR}"),
    "pulmonary embolism on CT in women over 60 last year": (
        "pulmonary embolism",
        f"modalities=CT sex=F age_min=61 {LAST_YEAR}",
    ),
    "去年60岁以上女性的肺栓塞CT": ("肺栓塞", f"{LAST_YEAR} age_min=60 sex=F modalities=CT"),
    "男，四十五岁，肾结石，超声": ("肾结石", "sex=M age_min=45 age_max=45 modalities=US"),
    "nodule over 3 cm in men under 40": ("nodule over 3 cm", "sex=M age_max=39"),
    "women over 5 mm stone": ("over 5 mm stone", "sex=F"),
    "patients aged 40-60 with cyst": ("cyst", "age_min=40 age_max=60"),
    "40到60岁 囊肿": ("囊肿", "age_min=40 age_max=60"),
    "fracture, 65 and older": ("fracture", "age_min=65"),
    "fracture in patients over 90": ("fracture", "age_min=90"),
    "92 year old woman with hip fracture": ("hip fracture", "age_min=90 sex=F"),
    "90+ year old woman with hip fracture": ("hip fracture", "age_min=90 sex=F"),
    "90+岁以上 骨折": ("骨折", "age_min=90"),
    "fracture, aged 80-95": ("fracture", "age_min=80"),
    "fracture, women, 50-69": ("fracture", "sex=F age_min=50 age_max=69"),
    "fracture, 65+": ("fracture", "age_min=65"),
    "1岁半 肺炎": ("肺炎", "age_min=1 age_max=1"),
    "2岁以内 肺炎": ("肺炎", "age_max=2"),
    "MR spectroscopy lactate peak": ("spectroscopy lactate peak", "modalities=MR"),
    "male breast cancer": ("breast cancer", "sex=M"),
    "pneumonia, CR": ("pneumonia", "modalities=CR,DX"),
    "2024, mass": ("mass", LAST_YEAR),
    "lobectomy, in 2024": ("lobectomy", LAST_YEAR),
    "headache CT last year": ("headache", f"modalities=CT {LAST_YEAR}"),
    "a 7-year-old boy with a limp": ("a limp", "age_min=7 age_max=7 sex=M"),
    "fractures in children, x-ray": ("fractures", "age_max=17 modalities=CR,DX"),
    "CT or MRI of the liver": ("the liver", "modalities=CT,MR"),
    "lymphoma PET/CT": ("lymphoma", "modalities=PT"),
    "boys under 5 with a limp": ("a limp", "sex=M age_max=4"),
    "women without effusion": ("without effusion", "sex=F"),
    '"compared with CT", MR': ('"compared with CT"', "modalities=MR"),
    "grown compared with last year's CT, women": ("grown compared with last year's CT", "sex=F"),
    "stroke yesterday": ("stroke", "date_from=2025-05-13 date_to=2025-05-13"),
    "上个月的气胸": ("气胸", "date_from=2025-04-01 date_to=2025-04-30"),
    "mass last week": ("mass", "date_from=2025-05-05 date_to=2025-05-11"),
    "mass in the last 3 months": ("mass", "date_from=2025-02-15"),
    "mass in the past year": ("mass", "date_from=2024-05-15"),
    "近半年 气胸": ("气胸", "date_from=2024-11-15"),
    "近三个月气胸": ("气胸", "date_from=2025-02-15"),
    "mass in February 2024": ("mass", "date_from=2024-02-01 date_to=2024-02-29"),
    "mass, 2024-03-05": ("mass", "date_from=2024-03-05 date_to=2024-03-05"),
    "去年3月 气胸": ("气胸", "date_from=2024-03-01 date_to=2024-03-31"),
    "mass in 2024": ("mass", LAST_YEAR),
    "mass 2021-2023": ("mass", "date_from=2021-01-01 date_to=2023-12-31"),
    "mass since 2022": ("mass", "date_from=2022-01-01"),
    "2022年以来的气胸": ("气胸", "date_from=2022-01-01"),
    "mass before March 2022": ("mass", "date_to=2022-02-28"),
}
NO_FILTERS = """\
nodule over 3 cm|kidney stone over 5 mm|stenosis over 70%|nodule, 20-30 mm|3 cm|volume 2000 ml|effusion, 2000 ml
结节大于3cm|compared with last year's CT|larger than on last year's CT|与去年CT相比增大|较去年CT增大
stable since 2020|stable over 5 years|nodule growing over the past year|headache for the last 3 days
history of stroke in 2019|结节近一年增大|2-year-old fracture|"CT last year"|“女性”|CT-guided biopsy
CT guided biopsy|CT值增高|CT angiography|recommend MRI|建议MRI|not seen on CT|severe MR|men and women|MEN syndrome
male fetus|男性化|Child-Pugh B|let us see|bone age 12|L4-5|BI-RADS 4|grade 2-3|pregnancy 20-24 weeks
CT of the chest reveals a mass|60-year-old woman. CT last year was normal.|FINDINGS: CT normal|mass, 2024-13-45
fundus|abdomen|PET avid nodule|MRI negative epilepsy|X线阴性结石|MR conditional pacemaker|confirmed by MRI|CT比增大
correlate with ultrasound|lymphoma in CR|MR and TR|MR jet|男性乳腺发育|儿童股骨头坏死|小儿麻痹后遗症|stiff man syndrome
women's health|2019 novel coronavirus|2019新型冠状病毒肺炎|2021 WHO glioma|lobectomy in 2018|2018年行胃癌切除术
咳嗽近一周|chest pain since yesterday|3 year old fracture|patients under 95|stenosis, 50-69|Cobb angle, > 40"""


def find(text, today):
    return true_filters(language(), text, reading.find(text, today))


def summary(found):
    fields = (each for typed in found for each in typed.filters.items())
    return " ".join(f"{name}={','.join(value) if isinstance(value, list) else value}" for name, value in fields)


@pytest.mark.parametrize("text", FILTERS)
def test_filters_are_taken_out_of_the_words(text):
    found = find(text, TODAY)
    rest = blanked(text, found)
    assert (" ".join(rest.split()), summary(found)) == FILTERS[text]
    assert summary(find(joined(rest, found), TODAY)) == summary(found)


@pytest.mark.parametrize("text", NO_FILTERS.replace("\n", "|").split("|"))
def test_sizes_comparisons_quotations_and_prose_are_no_filters(text):
    assert find(text, TODAY) == []


PIECES = (
    'CT| |,|"|over |last |year|past |days|60|999|0|2024|-|13|年|月|十|半|近|岁|以上|女|women |since |May |to |aged |İ|٣'
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=10).map("".join))
def test_any_text_is_read_and_its_other_words_keep_their_places(text):
    found = find(text, TODAY)
    assert all(text[each.start : each.end] == each.text and each.filters for each in found)
    assert all(one.end <= other.start for one, other in zip(found, found[1:], strict=False))  # noqa: RUF007
    assert all(kept in (typed, " ") for typed, kept in zip(text, blanked(text, found), strict=True))
