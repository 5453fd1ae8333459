"""The words in which radiologists ask for imaging, as patterns over folded text. Model-written."""

import re


def _any(english: str, chinese: str = "") -> str:
    """English matches whole words, also between Chinese characters. A line may break at a space or after a bar."""
    unwrapped = " ".join(re.sub(r"\|\n *", "|", english).split())
    whole = rf"(?<![a-z])(?:{unwrapped})(?![a-z])"
    return f"{whole}|{''.join(chinese.split())}" if chinese else whole


def _before(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{_any(english, chinese)})[ -]*$")


def _after(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"[ -]*(?:{_any(english, chinese)})")


# Where two begin at one place, the first listed wins: PET/CT is PT, and CT angiography is CT.
MODALITIES = {
    "PT": _any("pet(?:[ /-]?(?:ct|mri?))?|positron emission tomography", "正电子"),
    "NM": _any(
        r"""spect(?:[ /-]?ct)?|ect|nuclear (?:medicine|imaging|study|scan|stress test)|scintigra\w+|radionuclide|
        (?:bone|hida|v/?q|ventilation.perfusion|thyroid uptake|uptake|gallium|mibg|sestamibi|octreotide|mag-?3|dmsa|
        white (?:blood )?cell|wbc|rbc|hepatobiliary|meckel'?s?) (?:scan|study)|hida|myocardial perfusion|renogram""",
        "核医学|核素|同位素|骨扫描|骨显像|肾动态显像|灌注显像",
    ),
    "CT": _any(
        r"""(?:ct|computed tomograph\w+)(?:[ -](?:pulmonary |coronary )?(?:angio|veno|uro|myelo|arthro)gra\w+)?|
        cts|c?cta|ctpa|ct[uvep]|hrct|ldct|ncct|cect|m[ds]ct|cat scan""",
        "计算机断层|电脑断层",
    ),
    "MR": _any(
        r"(?:mri?|magnetic resonance)(?:[ -](?:angio|veno|uro|arthro|mammo)gra\w+)?|mris|mpmri|mr[aveus]|mrcp|dwi|swi",
        "(?:核?磁共振|核磁|磁振)(?:血管造影)?",
    ),
    "US": _any(
        r"""ultrasounds?|(?:ultra)?sonogra\w+|(?<!contact )(?<!call )(?<!to )(?<!let )u/?s|uss|ceus|tvus|doppler|duplex|
        echocardiogra\w+|(?<!spin )(?<!gradient )(?<!-)echo|elastography""",
        "超声(?!内镜|胃镜)(?:造影)?|彩超|b超|阴超|心超|超音波",
    ),
    "MG": _any(
        r"mammo(?:gra\w+)?|tomosynthesis|(?:spot )?(?:compression|magnification) (?:views?|images)",
        "钼靶|乳腺x线|乳腺摄影",
    ),
    "XA": _any(r"dsa|(?:angio|arterio|veno)gra(?:ms?|phy)", "血管造影|动脉造影|冠脉造影|数字减影"),
    "RF": _any(
        r"fluoroscop\w+|barium|o?esophagr\w+|upper gi (?:series|study)|(?:contrast|video) (?:swallow|enema)|vcug",
        "透视|钡餐|钡剂?灌肠|(?:消化道|食管|食道|胃肠)造影",
    ),
    "BMD": _any("de?xa|bone densit(?:y (?:scan|study|test|testing)|ometry)", "骨密度(?:检查|测定|检测)"),
    "DX": _any(
        r"""x[ -]?rays?|radiograph(?:s|y|ic|ically)?|films?|cxr|kub|skeletal survey|
        (?:rib|abdominal|obstructive) series|nipple markers|
        (?:lateral|oblique|decubitus|lordotic|extension|upright|erect|bearing|
        scaphoid|rib|dedicated|pa) (?:views?|chest)""",
        "x线|x光|平片|胸片|摄片|拍片|[正侧斜]位片|(?<![a-z])dr(?=检查|复查|摄|随|片)",
    ),
}
EXAM = re.compile("|".join(f"(?P<{name}>{words})" for name, words in MODALITIES.items()))

SOME_IMAGING = re.compile(
    _any(
        r"""follow(?:ed)?[ -]?up|f/u|(?:re-?)?imag(?:ing|ed?)|surveillance|re-?scan\w*|re-?check|screening|
        (?:scann?|examin)(?:ed?)? again|
        (?:repeat|interval|dedicated|contrast|enhanced|multiphas\w+|further|another)
        (?:\w+ )?(?:exam\w*|study|studies|scans?)|
        scans?(?= (?:in|within|after) (?:\d|an? |two|three|four|six|twelve))|
        additional (?:views|projections)|be (?:followed(?! (?:to the|from|into|through|along))|repeated)""",
        "复查|随访|随诊|追踪|追查|(?:动态|定期)观察|(?<![声理号度射])增强|强化(?:扫描|检查)|薄层|靶扫描|影像学?(?:检查|评估)",
    )
)
"""Asks for imaging without naming a modality."""

_AID = r"(?:could|would|may|might|can|will|should|must|ought)(?: (?:also|then|further|better|best|be|help|to|\w+ly))*"
ASKS_FOR_NEXT = re.compile(
    _any(
        r"""recommend(?:s|ing|ations?)?|advise|consider(?:ation)?|obtain|arrange|schedule|book|
        recall(?:ed)?|propose|please|(?:we|i) (?:request|favou?r|prefer)|proceed (?:to|with)|
        (?:^ ?|(?<=, )|(?<=: ))(?:re-?(?:evaluat|assess|examin)e|evaluate|assess|confirm|monitor|perform|order|get|
        document|ensure|
        characteri[sz]e|follow(?![ -]?up)|rec|recs|reco)|
        needs?|requires?|calls? for|
        warrants?|merits?|deserves?|(?:^ ?|(?<=, )|(?<=: )|(?<=we )|(?<=would )|(?<=and )|(?<=i )|(?<=then ))suggest|
        suggest(?= (?:an? )?(?:follow|repeat|further|short|dedicated|correlat|ct|mr|ultras))|continue|resume|return|
        should (?:have|undergo|get)|benefit from|due for|correlat(?:e|ion) with|
        attention (?:on|at|to(?= .{0,40}follow))""",
        """建议|推荐|最好|务必|请|宜|需|须|(?<![反效相对供适])应(?![用力为])|嘱|必要时|酌情|有待|有必要|注意(?=复|随|追)|
        可以?(?=[行做作再加于予查选]|考虑|进[行一]|复查|随|结合|通过|[a-z]|\\d)|
        (?P<adverb>进一步|定期|短期|按期|密切|继续(?=[^,]{0,12}(?:复查|随|追|观察|筛查))|择期)""",
    )
)
"""What follows it is asked for."""
ASKS_FOR_EITHER = re.compile(
    _any(
        rf"""recommended|suggested|advis(?:ed|able)|warranted|indicated|needed|required|necessary|encouraged|optional|
        (?:is|are|be|seems?) (?:\w+ )?(?:appropriate|prudent|reasonable|due|helpful|useful|beneficial|
        worthwhile|requested(?= to| in| at| for(?! the))|
        of (?:\w+ )?(?:benefit|value|use|help)|considered|an option|in order)|
        (?:would|may|might|could) be (?:\w+ )?more (?:sensitive|specific|accurate)|more sensitive(?=.*\bif\b)|
        is more sensitive(?! than)|(?<!ed )for (?:further |definitive |better )?(?:characteri[sz]ation)(?=\W*$)|
        (?:to|will) be (?:arranged|scheduled|obtained|performed)|{_AID} (?:obtained|performed|done|pursued|used|offered|
        undertaken|repeated|followed|(?:re-?)?(?:evaluat|assess|characteri[sz]|imag)\w*|confirm\w*|clarif\w+|help|
        delineat\w+|defin\w+|exclude\w*|distinguish\w*|differentiat\w+|provide|add|allow|aid|assist|
        settle|resolve this|sort|watched|monitored|document\w*|
        answer|follow(?= in| at))|(?:is|are) to (?:be|have|return)|
        (?:could|would|should|must|ought to|needs? to|is best|are best)(?: best)?(?: be)?
        (?:best |better |further )?(?!confused|compared|associated|missed|obscured)\w+ed(?: out| up| off| further)?
        (?:with|by|using)|(?:next|further) (?:step|test|investigation)|(?:study|test|modality) of choice|
        mandatory|essential|desirable|(?:has|have) been (?:booked|arranged|ordered|scheduled|requested)""",
        "有助于?(?:进一步)?(?:鉴别|明确|诊断|评估|定性|确诊)|为宜|可资鉴别",
    )
)
"""What stands on either side of it is asked for."""
BEGINS_A_REQUEST = re.compile(
    r"^\W*(?:(?:routine|annual|short[ -]\w+|continued|interval|yearly) )*"
    + _any(
        r"repeat|re-?scan|re-?image|further (?:evaluation|assessment|characteri[sz]ation) (?:with|by)|"
        r"follow[ -]?up (?=to |until )\w+"
    )
    + r"|(?:^|,) ?(?:随诊|随访|复查)+(?:观察)?(?:[a-z/]+|超声|彩超|胸片)?\W*$"
    + "|(?:抗炎|抗感染|抗结核|消炎)(?:治疗)?后复查|,治疗后(?=复查[^,]{0,6}$)复查"
)
"""An order that needs no verb."""
LEADS_TO_A_WAIT = re.compile(
    r"(?:\b(?:in|at|within|after|every)(?: (?:about|approximately|approx\.?|around|another|"
    r"the next))?|^\W*(?:an? )?|[:,](?: an?)?|\bthan|\bbetween|\(|(?<![a-z])q|\b(?:f/u|follow[ -]?up|repeat|recheck)"
    r"(?: (?!of|for|over)[a-z/-]+){0,3}) ?$"
)
TREATED = re.compile("[癌瘤除折][^,]{0,4}[术疗]后$")
FOLLOWS_A_WAIT = re.compile("(?:左右)?[之以]?[后内]|[^,]{0,8}(?:复查|随访|随诊|筛查)")
DESCRIBES = re.compile(
    _any(
        r"show(?:s|ed|ing)?|demonstrat(?:es?|ed|ing)|reveal\w*|there (?:is|are|was)|unchanged",
        "较前|未见|可见|[提显]示|:",
    )
)
"""Without a verb that asks, an examination that has a result is no request."""
HEADING = re.compile(
    r"^\W*(?:recommendations?|advice|management|plan|next steps?|action|follow[ -]?up|(?:随访)?建议) ?:"
)

REFUSES = re.compile(
    _any(
        r"""(?:no|without|nor) (?:(?!evidence|change|acute|prior|previous|improve)[\w/-]+ ){0,4}?(?:follow[ -]?up|f/u|
        imaging|surveillance|work-?up|evaluation|need|indication|recommendation)|
        no (?:[\w/-]+ ){1,4}(?:is |are )?(?:recommended|needed|required|necessary|indicated|warranted)|
        (?:not|n't|no longer) (?:(?:be|\w+ly|felt|thought|considered|deemed|to) )*(?:recommend\w*|need\w*|requir\w+|
        necessary|indicated|warrant\w*|advis\w+|suggested|helpful|useful|possible|performed|obtained|merit)|
        (?<=: )(?:none|nil|n/a)(?=\W*$)|unlikely to|of (?:little|no) (?:\w+ )?(?:value|benefit|use|help)|
        unnecessary|need not|discontinued?|declined|refused|contraindicated|against""",
        "无需|毋需|无须|不需|不必|不用|不建议|不推荐|不宜|暂不|可不|没有?必要|无必要|无[^,]{0,6}必要|没有[^,]{0,8}需要|拒绝|未行|未做|未能",
    )
)
ALREADY_ASKED = re.compile(
    _any(
        r"""(?:was|were|had been|previously|as) (?:\w+ly )?(?:recommended|suggested|advised|requested)|
        (?:report|study|exam\w*)(?: [\w/-]+){0,5} (?:stated|said|(?<!is )(?<!are )(?:recommended|advised) (?:an?|that))|
        (?:recommended|suggested|advised) (?:on|in|at) (?:the |a )?(?:recent|prior|previous|earlier|last|outside)|
        (?:prior|previous|earlier|last|outside) (?:report|recommendation)""",
        "(?:曾|此前|之前|前次|上次|外院|原报告)[^,]{0,6}建议|[按遵][^,]{0,6}(?:建议|医嘱)",
    )
)
QUOTATION = re.compile(r'"[^"]{12,}(?:"|$)|“[^”]{6,}(?:”|$)')
ENHANCED = re.compile(_any("contrast|enhanced|multiphas\\w+", "增强|强化|薄层|靶扫描"))
"""Asks for a CT or an MR, without saying which."""
THE_SAME = re.compile(_any(r"repeat(?:ed)?|re-?scan\w*|re-?imag\w+|again|(?:further|another) (?:scan|study)"))

PAST_BEFORE = _before(
    r"""(?:prior|previous|recent|earlier|last|outside|comparison|current|present|this|these|today's|same.day|initial|
    concurrent|baseline|preceding|old|compar(?:ed|ison) (?:to|with)|since|than|see|refer to)
    (?:(?!with|by|and|or|in|at|is|be|should|warrant|require|need|on|recommend|follow)[\w/-]+ ){0,2}[\w/-]{0}|
    prior|previous|recent|earlier|outside|current|this|since|than|see|
    (?:seen|noted|described|identified|shown|visible|visuali[sz]ed|demonstrated|occult|evident|
        apparent|detected|limited)
    (?:on|by|at|with)(?: (?:the|an?|plain|chest))*|limitations? of|lost to|
    (?<!attention )(?<!ed )(?<!resolution )(?<!stability )on(?: the| plain)?""",
    "(?:本次|此次|上次|前次|既往|以往|外院|对比|对照|比较|详见|参见|参考|原|较|与|同日)[^,及并或]{0,12}|[前旧老]",
)
PAST_AFTER = _after(
    r"""(?:(?:scan|study|exam\w*|of the \w+|chest|abdomen|head) )?(?:dated|from|of \[?\d+[/-]\d+|was|were|
    performed|done|show\w+|shows?|demonstrat\w+|reveal\w*|findings?|features?|appearances?|evidence|
        criteria|report|signal|
    guid\w+|suggests?|(?:is|are) (?:\w+ )?(?:negative|normal|limited|insensitive|unremarkable|inconclusive|equivocal)|
    abnormalit\w+|occult|stab\w+|(?:has|have) (?:limited|low|poor))""",
    "(?:平扫|增强|扫描|检查|片|图像)*(?:中|后?[提显]?示|所?见|未见|可见|表现|呈|引导|导引|报告|结果|上|值|征象|诊断|显示|不敏感|阴性|明显|后[^复随])|(?:复查|随访|随诊)(?:[提显]?示|所?见|未见)",
)
CLINICAL_BEFORE = _before(
    r"""(?:clinical|surgical|urolog\w+|gyn\w*|orthop\w+|oncolog\w+|outpatient|specialist|laboratory|lab|endoscopic|
    neurosurgical|cardiology|medical|ent|gi|clinic|office|dental|
    psa)(?: (?:correlation|evaluation|consultation) and)?""",
    "(?<!结合)临床|门诊|[^本]科|不适(?=随诊[^复])|镜|标[志记]物|血常规|功能|实验室|化验",
)
CLINICAL_AFTER = _after(
    r"""clinically|(?:with|by|in) (?:(?:the|a|an|his|her|their|your|patient's) )*(?:primary|pcp|gp|referring|physician|
    doctor|dr|surg\w+|\w+olog(?:y|ist)|orthop\w+|clinic\w*|ent|provider|specialist|lab\w*|serum|psa)|
    (?:appointment|visit|labs?|blood|\w+oscopy|biopsy|psa|hcg|beta)""",
    """血(?!管|流)|[^,及和与]{0,4}(?:功能(?!磁|成像|mr)|激素|指标)|
    尿常规|肝功|肾功|甲功|肿瘤标|[胃肠喉]镜|[^,]{0,4}镜|心电图|实验室|afp|psa|cea|ca-?\\d|β?-?hcg""",
)

CONDITION = re.compile(
    _any(
        r"""(?<!see )(?<!determine )(?<!assess )(?<!even )(?<!grateful )(?<!helpful )(?<!appreciated )if(?! not
        (?:already|previously))|unless|optional(?:ly)?|
        in (?:the )?(?:case|event)|depending (?:on|upon)|discretion|prn|
        (?:as|when|where) (?:clinically |deemed )?(?:indicated(?! (?:by|above|in|on))|warranted|needed|necessary|
        appropriate|desired|required)|should (?:symptoms|there|the|this|these|they|s?he|it|pain|clinical|concern)|
        (?:high|increased)[ -]risk (?:patients?|individuals?)|(?:for|in) (?:patients|those) at (?:high|increased) risk|
        (?:for|with) (?:persist\w+|continued|ongoing|worsening)
        (?:\w+ )?(?:symptoms|pain|concern)""",
        "必要时|不适随|需要时|有必要|如(?![上下前常图])|若|酌情|视[^,]{0,6}(?:情况|病情|而定)|有条件|条件允许|根据[^,]{0,4}(?:需要|情况)|高危(?:患者|人群|者)",
    )
)
HEDGE = re.compile(
    _any(
        "consider(?:ed|ation)?|(?:could|may|might|can) (?!not|represent|reflect|be (?:due|related|seen))\\w+", "可考虑"
    )
)
"""Leaves it to the referrer, unless an interval is given."""
INSISTS = re.compile(_any(r"recommend\w*|advis\w+|should|strongly|urgent\w*|needed|required|warranted"))
ALTERNATIVELY = re.compile(r"\W*(?:alternatively|as an alternative|or\b|或|也可|亦可)")
CLAUSE_END = re.compile(r";|,? \b(?:but|however|otherwise|although|whereas)\b|(?<=,) ?(?=但|否则)")
NEXT_STEP = re.compile(
    r",? (?:and )?(?<!if )\b(?:then|followed by|thereafter|subsequently)\b|(?:,|,? and) again\b|, and (?=if )"
    r"|, (?=(?:with|or) .{0,40} if )"
    r"|,? ?(?=必要时|此后|之后每|以后每|随后|然后)|, ?(?=如(?![上下前常图])|若)"
)
JOINS_ALTERNATIVES = re.compile(r"\b(?:or|versus|vs|alternatively)\b|^ ?/ ?$|或")
PURPOSE = re.compile(_any("to|for|if|given|because|as|since|due|per|according", "以|除外|排除|明确|了解|评估"))
