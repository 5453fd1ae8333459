"""A patient's lesions over time."""

from fastapi import APIRouter, Response

from search_api.web.curves import curves
from search_api.web.page import ThePage
from services import lesion_timeline

router = APIRouter()


@router.get("/patients/{patient_id}/lesions")
def lesions(patient_id: str, page: ThePage) -> Response:
    found = lesion_timeline.of_patient(page.context, page.caller, patient_id)
    return page.render("lesions.html", found=found, curves=curves, why=lesion_timeline.WHY)
