"""The reports' words for the measures, the weathers and the object sizes."""

MEASURES = {
    "mae": "Mean absolute error: how far a map's pixels are from the mask's, from 0 to 1.",
    "s": "Structure measure: how well the map keeps the shape of the object and of its regions.",
    "f_adp": "F-measure, which joins precision and recall (β² = 0.3), with each map cut at twice its mean.",
    "f_mean": "F-measure, averaged over 256 thresholds.",
    "f_max": "F-measure at the threshold that is best for the whole set.",
    "f_max_pooled": "The best F-measure of the set's mean precision and recall. Older tables call this max F.",
    "e_adp": "Enhanced-alignment measure, which joins pixel and whole-image agreement, cut at twice the map's mean.",
    "e_mean": "Enhanced-alignment measure, averaged over 256 thresholds.",
    "e_max": "Enhanced-alignment measure at the threshold that is best for the whole set.",
    "wf": "Weighted F-measure: it needs no threshold, and weighs each error by where it lies.",
}
_GROUPS = {"light": "over-exposure", "rainafog": "rain + fog", "snowafog": "snow + fog", "rainasnow": "rain + snow"}


def group_name(group: str) -> str:
    """A weather or a size as a reader would say it. File names, CSV and JSON keep the dataset's spelling."""
    return _GROUPS.get(group, group)
