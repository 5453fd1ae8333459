from schemas.api.access import Caller, Role
from schemas.api.worklists import FlagQuery
from services.worklists import quality
from tests.feed import ADMIN
from tests.search_api.callers import READER, client_of, entries
from tests.search_api.web.test_guards import browser_of
from tests.services.worklists.reports import load, report

SWAPPED = "FINDINGS: Small left pleural effusion <5 mm.\nIMPRESSION: Small right pleural effusion."


def of_march(accession, text, **columns):
    return report(accession, f"MRN{accession}", 0, report_text=text, study_date="2024-03-01", **columns)


def kinds(site, **query):
    return sorted(flag.kind for flag in quality.flags(site, ADMIN, FlagQuery(**query)).flags)


def test_flags_are_listed_dismissed_and_counted_within_scope(size, new_site):
    site = new_site(**size, quiet_seconds=0)
    load(
        site,
        of_march("A1", SWAPPED),
        of_march("A2", "IMPRESSION: Gallstones."),
        of_march("A3", "IMPRESSION: Normal prostate.", sex="F", department="neuro"),
    )
    client, stranger = client_of(site, READER), client_of(site, Caller("noor", Role.READER, ("neuro",)))
    (flag,) = client.get("/v1/report-flags").json()["flags"]
    assert [each["text"][slice(*each["words"])] for each in flag["sentences"]] == ["left pleural", "right pleural"]
    assert entries(site, action="quality list")[-1].studies == [flag["study"]["study_id"]]
    flagged = {"side": 1, "sex": 0, "omission": 0, "critical": 0}
    months = client.get("/v1/report-flags/summary").json()["months"]
    assert months == [{"month": "2024-03", "reports": 2, "flagged": flagged}]
    assert client.get("/v1/report-flags?kind=typo").json()["detail"][0]["loc"] == ["query", "kind"]
    assert "&lt;5 mm" in browser_of(site, READER).get("/quality?kind=side&month=2024-03").text

    url = f"/v1/report-flags/{flag['id']}"
    assert [each.post(f"{url}/dismiss").status_code for each in (stranger, client)] == [404, 204]
    load(site, of_march("A1", f"{SWAPPED} Large pneumothorax.", status="corrected"))
    assert (kinds(site), kinds(site, dismissed=True)) == (["critical", "sex"], ["side"])
    assert quality.summary(site, READER).months[0].flagged == flagged | {"side": 0, "critical": 1}
    assert client.post(f"{url}/reopen").status_code == 204
    load(site, of_march("A3", "IMPRESSION: Normal uterus.", sex="F", department="neuro", status="corrected"))
    assert kinds(site) == ["critical", "side"]

    edited = new_site(**size, home=site.settings.home, quiet_seconds=0, critical_findings=["胆囊结石"])
    load(edited, of_march("A4", "IMPRESSION: Normal."))
    (critical,) = quality.flags(edited, ADMIN, FlagQuery(kind="critical")).flags
    assert critical.sentences[0].text == "Gallstones."


def test_a_misspelt_critical_result_is_still_flagged_and_the_list_says_so(new_site):
    site = new_site(quiet_seconds=0, critical_findings=["pneumothorx", "气匈", '"quorble"', "volvulus"])
    load(site, report("TYPO1", "MRN1", 3, "Large pneumothorax."))
    listed = client_of(site, READER).get("/v1/report-flags").json()
    assert [(flag["kind"], flag["concept"]) for flag in listed["flags"]] == [("critical", "pneumothorax")]
    misspelt, unknown = (notice["text"] for notice in listed["notices"])
    assert "“pneumothorx”" in misspelt and "“pneumothorax”" in misspelt and "“气匈”" in unknown
