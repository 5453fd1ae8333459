"""The chest, abdomen and pelvis: wordings that must meet, and kinds that must stay apart."""

import pytest

from schemas.records.statements import met_by
from tests.encoders.language.archive import language, report


def counts(phrase, text):
    statements = language().read(report(text)).statements
    return met_by(language().read_phrase(phrase).affirmed, statements, ["present"]) is not None


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("pulmonary embolism", "Acute PE in the right lower lobe."),
        ("肺栓塞", "Thrombus in the main pulmonary artery."),
        ("breast cancer", "左乳CA。"),
        ("right lower lobe opacity", "右肺下叶后基底段见团片影。"),
        ("支气管扩张", "Traction bronchiectasis."),
        ("mediastinal lymphadenopathy", "隆突下淋巴结肿大。"),
        ("lobectomy", "右肺上叶切除术后。"),
        ("前降支斑块", "Noncalcified plaque in the proximal LAD."),
        ("wall motion abnormality", "左室下壁运动减弱。"),
        ("deep vein thrombosis", "左侧腘静脉血栓形成。"),
        ("主动脉夹层", "Stanford type B dissection."),
        ("intrahepatic biliary dilatation", "肝内外胆管扩张。"),
        ("腹水", "Small amount of perihepatic fluid."),
        ("结直肠癌", "Rectal adenocarcinoma."),
        ("pelvic free fluid", "盆腔少量积液。"),
        ("systolic dysfunction", "左室收缩功能轻度减低。"),
        ("ventral hernia", "切口疝。"),
        ("bilateral hydronephrosis", "双肾盂积水。"),
        ("输尿管结石", "A 4 mm calculus at the left UVJ."),
        ("ectopic pregnancy", "右侧输卵管妊娠。"),
        ("淋巴结代谢增高", "Hypermetabolic axillary lymph nodes."),
        ("lymphoma", "弥漫大B细胞淋巴瘤。"),
        ("脾破裂", "Rupture of the spleen."),
        ("胰腺切除", "Status post Whipple procedure."),
    ],
)
def test_wordings_meet(phrase, text):
    assert counts(phrase, text)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("consolidation", "肺癌巩固治疗后。"),
        ("duplex kidney", "双肾盂及双输尿管扩张。"),
        ("mass", "直肠内见粪块影。"),
        ("cephalic presentation", "胰头位置偏低。"),
        ("anteverted", "胸部后前位片。"),
        ("contracted gallbladder", "胆囊收缩功能正常。"),
        ("lymphadenopathy", "Calcified plaque in the proximal LAD."),
        ("colon cancer", "直肠癌。"),
        ("pneumonectomy", "Right upper lobectomy."),
        ("silicosis", "Asbestosis."),
        ("atrial septal defect", "Patent foramen ovale."),
        ("akinesis", "Hypokinesis of the left ventricle."),
        ("type A dissection", "Type B aortic dissection."),
        ("deep vein thrombosis", "Thrombus in the great saphenous vein."),
        ("umbilical hernia", "Incisional hernia."),
        ("colostomy", "回肠造口术后。"),
        ("septate uterus", "双角子宫。"),
        ("hodgkin lymphoma", "Non-Hodgkin lymphoma."),
        ("small cell lung cancer", "Small non-small cell lung cancer."),
        ("pneumonia", "Fine needle aspiration of the lung."),
        ("liver nodule", "Nodular liver contour."),
        ("aspergillosis", "Histoplasmosis."),
        ("decreased uptake", "Increased uptake in the liver."),
    ],
)
def test_kinds_stay_apart(phrase, text):
    assert not counts(phrase, text)
