"""The reading-room pages. They call the same services as the API, so scope and audit hold for them too."""

from search_api.web.routes import (
    accounts,
    admin,
    assets,
    audit,
    cohorts,
    collections,
    counts,
    follow_up,
    gold_queries,
    lesions,
    models,
    notifications,
    quality,
    questions,
    results,
    review,
    search,
    sign_in,
    studies,
)

ROUTERS = [
    each.router
    for each in (
        assets,
        sign_in,
        search,
        results,
        cohorts,
        questions,
        counts,
        studies,
        lesions,
        collections,
        follow_up,
        quality,
        admin,
        review,
        audit,
        models,
        gold_queries,
        notifications,
        accounts,
    )
]
