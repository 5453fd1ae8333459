"""A message reaches a Chinese page with its values, whichever way it travels."""

import html
import io

import pytest
from PIL import Image
from sqlalchemy import text

from ingest.formats.manifest.rows import Row, pack
from schemas.records.identified import Exam, Patient
from tests.feed import ADMIN, ingest, row, table
from tests.search_api.callers import READER
from tests.search_api.web.test_guards import browser_of, post


@pytest.fixture(scope="module")
def site(open_site):
    with open_site() as site:
        yield site


def chinese_browser(site, caller, **options):
    client = browser_of(site, caller, **options)
    client.headers["Accept-Language"] = "zh"
    return client


def test_the_quarantine_s_reasons_are_chinese_on_the_page_and_english_in_the_api(site):
    (stored_by_release,) = ingest(site, table(row(), row("ACC2", study_date="soon")))
    ingest(site, pack(Row("Row 7 of sheet 2", Exam(Patient())), b"no image"))
    with site.ledger.write() as db:
        update = "UPDATE items SET state = 'quarantined', reason = 'The archive is empty.' WHERE id = :id"
        db.execute(text(update), {"id": stored_by_release})
    client = chinese_browser(site, ADMIN)
    page = client.get("/admin/review").text
    assert "第 3 行：检查日期不是日期，请写成 YYYY-MM-DD。" in page
    assert "第 7 行（工作表 2）：其影像不是 PNG、JPEG、NIfTI 或 DICOM 文件，或已损坏。" in page
    assert "压缩包为空。" in page
    reasons = [item["reason"] for item in client.get("/v1/review").json()["quarantine"]]
    assert "Row 3: The study date is not a date: write it as YYYY-MM-DD." in reasons


def test_refused_forms_addresses_and_uploads(site):
    client, file = chinese_browser(site, READER), io.BytesIO()
    Image.linear_gradient("L").save(file, "PNG")
    pages = {
        "年龄下限：不能大于 150": post(client, "/search", text="effusion", age_min="151"),
        "名称：最多 100 个字符": post(client, "/collections", name="x" * 101),
        "此地址无效：页码：须为整数": client.get("/collections/x?page=first"),
        "无法解码影像像素（OSError）": post(client, "/search", {"file": ("a.png", file.getvalue()[:200])}),
        "此操作需要管理员角色。": client.get("/admin"),
    }
    for message, page in pages.items():
        assert message in html.unescape(page.text)


def test_the_middleware_s_refusals_and_a_failure(new_site, monkeypatch):
    site = new_site(requests_per_minute=2)
    client = chinese_browser(site, READER, raise_server_exceptions=False)
    monkeypatch.setattr(site.ledger, "read", None)
    failed = client.get("/")
    assert (failed.status_code, "Radkin 出错" in failed.text, "x-request-id" in failed.headers) == (500, True, True)
    monkeypatch.undo()
    *_, refused = (client.get("/find") for _ in range(3))
    assert f"请等待 {refused.headers['retry-after']} 秒" in refused.text
