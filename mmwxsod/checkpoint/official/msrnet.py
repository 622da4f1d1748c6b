"""MSRMNet's official checkpoint, less what no output depends on: the last Swin stage, and the second path's end."""

from mmwxsod.checkpoint.official import State, match_in_order, under, without

UNUSED = ["backbone.layers.3.", *(f"decoder2.cfm23.{layer}{i}v." for layer in ("conv", "bn") for i in (3, 4))]


def convert(theirs: State, ours: State) -> State:
    computed = ("attn_mask", "relative_position_index")  # timm does not store these.
    kept = {name: value for name, value in without(theirs, *UNUSED).items() if not name.endswith(computed)}
    # A patch merging ends the authors' stage and starts timm's next one, which puts its norm first.
    parts = ("blocks.", "downsample.norm.", "downsample.reduction.")
    stages = [f"backbone.layers.{stage}.{part}" for stage in range(3) for part in parts]
    squeeze = [f"squeeze{level}." for level in (2, 3, 4, 5)]
    head = "res.", "decoder", "linearp2.", "linearp1.", "linearr"
    return match_in_order(under(kept, "backbone.patch_embed.", *stages, *squeeze, *head), ours)
