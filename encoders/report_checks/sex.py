"""An organ that contradicts the patient's sex. "The uterus is normal" counts as much as a finding in it."""

import re

from encoders.report_checks.text import ReportText
from encoders.sentences import Sentence
from schemas.records.report_flags import ReportFlag
from schemas.records.study import Sex

_FEMALE = {
    "uterus": r"uter(?:us|ine|i)|intrauterine|(?:endo|myo)metri\w+|hysterectomy|adenomyosis|fibroids?|"
    "(?:para|peri)(?:metri(?:um|a|al)|uterine)|myomectomy|iuc?d|gravid|"
    "tah|tahbso|ca?esarean|c-section|剖[宫腹]产|子宫|宫[颈腔体内底旁角]|节育[器环]",
    "cervix": r"cervix|endocervical|nabothian|cervical (?:cancer|carcinoma)",
    "ovary": r"ovar(?:y|ies|ian)(?![ -](?:type|like))|\w*oophorectomy|bso|corpus lute(?:um|al)|"
    "卵巢(?!样)|巧克力囊肿|黄体(?=囊|破)",
    "adnexa": r"(?<!ocular )(?<!orbital )(?<!skin )adnexal?e?|fallopian(?! canal)|\w+salpinx|salping(?:ectomy|itis)|"
    "tubal ligation|输卵管|附件(?=区)|(?:(?<=[左右双两]侧)|(?<=[左右双]))附件(?=[未囊占肿见])",
    "vagina": r"(?:trans|endo)?vaginal?(?! process)|vulvar?|labi(?:a|um) m(?:ajor|inor|aj|in)(?:a|us)|bartholin|"
    "阴唇|阴道|外阴癌",
}
_MALE = {
    "prostate": r"(?:peri)?prostat(?:e|ic|itis|omegaly)|\w*prostatectomy|bph|turp|前列腺(?!素)",
    "seminal vesicle": r"seminal vesicles?|vas deferens|vasectomy|精囊|输精管",
    "testis": r"test[ie]s|testic(?:les?|ular)(?! femini)|orchi(?:d?ectomy|tis|d?opexy)|epididym\w+|spermatic|"
    "cryptorchi\\w+|[睾睪]丸|[附隐]睾|精索",
    "scrotum": r"(?:hemi)?scrot(?:um|al)|阴囊|(?<!腱)鞘膜积液|"
    "(?<!pelvic )(?<!ovarian )varicoceles?|hydroceles?(?!.*nuck)",
    "penis": r"penis|penile|corp(?:us|ora) (?:cavernos|spongios)\w+|阴茎",
}
_CONTRADICTING = {
    sex: {organ: re.compile(rf"(?<![a-z])(?:{words})(?![a-z])") for organ, words in organs.items()}
    for sex, organs in (("M", _FEMALE), ("F", _MALE))
}
_EXPLAINED = re.compile(
    r"transgender|trans (?:man|woman)|gender.(?:affirm|reassign)|intersex|androgen insensitivity|hermaphrodit|"
    r"sex(?:ual)? development|m[uü]e?llerian duct|ambiguous genitalia|两性畸形|性发育异常|变性手术|跨性别|雄激素不敏感"
)
_OF_SOMEONE_ELSE = re.compile(
    r"\b(?:in utero|pre-?natal|antenatal|maternal|mother|father|"
    r"sister|brother|aunt|uncle|family|partner|wife|husband)\b"
    r"|母亲|父亲|家族"
)
_OF_A_BIRTH = re.compile(
    r"\b(?:born|birth|deliver\w+|neonat\w+|newborn|growth re\w+|infant|baby|boy|pre-?term|premature|gestation)\b|"
    "早产|足月|患儿|出生|分娩|新生儿|宫内"
)
_OF_A_FETUS = re.compile(r"\bfo?et(?:us|al)\b|胎儿")
_OF_EITHER_SEX = re.compile(
    r"(?:uterus|ovaries|子宫) ?(?:/|or|或) ?(?:prostate|前列腺)|(?:prostate|前列腺) ?(?:/|or|或) ?(?:uterus|子宫)"
)


def _is_the_patient_s(sentence: Sentence, word: str) -> bool:
    is_of_birth = sentence.section == "history" and _OF_A_BIRTH.search(sentence.text)
    # 附件 also names the posterior elements of a vertebra.
    is_of_spine = word == "附件" and "椎" in sentence.text
    return not (is_of_birth or is_of_spine or any(p.search(sentence.text) for p in (_OF_SOMEONE_ELSE, _OF_EITHER_SEX)))


def sex_conflicts(text: ReportText, sex: Sex | None) -> list[ReportFlag]:
    """One at most, since a wrong sex or a wrong template is one fault."""
    if sex not in _CONTRADICTING or _EXPLAINED.search(text.folded) or (sex == "F" and _OF_A_FETUS.search(text.folded)):
        return []
    for sentence in sorted(text.sentences, key=lambda sentence: sentence.section in ("history", "technique")):
        for organ, words in _CONTRADICTING[sex].items():
            if (found := words.search(sentence.text)) and _is_the_patient_s(sentence, found[0]):
                start, end = (sentence.start + at for at in found.span())
                return [ReportFlag("sex", organ, text.quote(start, end))]
    return []
