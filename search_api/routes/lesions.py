"""A patient's lesions over time."""

from fastapi import APIRouter

from schemas.api.lesions import PatientLesions
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from services import lesion_timeline

router = APIRouter(prefix="/v1", tags=["lesions"], responses=problems(401, 404, 503))


@router.get("/patients/{patient_id}/lesions")
def lesions(patient_id: str, context: TheContext, caller: TheCaller) -> PatientLesions:
    """Each lesion's sizes and categories in the patient's studies, with growth and volume doubling time."""
    return lesion_timeline.of_patient(context, caller, patient_id)
