import pytest
import torch

from mmwxsod.models.layers.resize import resize
from mmwxsod.models.methods.tracer import AdaptivePixelIntensityLoss, edges_of

# From the official network with the same weights: each map's probability at three pixels, and its mean.
OFFICIAL = {
    "saliency": [0.7862, 0.7094, 0.7133, 0.7112],
    "side1": [0.6447, 0.6999, 0.6768, 0.6286],
    "side2": [0.7599, 0.7107, 0.6783, 0.7087],
    "side3": [0.8965, 0.7174, 0.7771, 0.7747],
    "edge": [0.5003, 0.5, 0.8847, 0.6042],
}


@torch.no_grad()
def test_maps_match_the_official_network(seeded):
    model, image = seeded("tracer", 128)
    size = image.shape[2:]
    logits = model.decode_head.logits(model.extract_feat(image), size)
    assert list(logits) == list(OFFICIAL)
    for name, z in logits.items():
        p = resize(z, size).sigmoid()[0, 0]
        found = torch.stack([p[5, 9], p[64, 42], p[-7, -20], p.mean()])
        assert found.tolist() == pytest.approx(OFFICIAL[name], abs=1e-3), name


def test_edge_labels_and_loss_match_the_official_ones():
    masks = torch.zeros(2, 40, 48, dtype=torch.uint8)
    masks[0, 8:30, :20] = masks[1, 20:, 10:35] = 1
    gradients = torch.gradient(masks.float(), dim=(1, 2))
    assert torch.equal(edges_of(masks).bool(), (gradients[0] != 0) | (gradients[1] != 0))
    z = torch.linspace(-3, 3, masks.numel()).view(2, 1, 40, 48)
    assert AdaptivePixelIntensityLoss()(z, edges_of(masks)).item() == pytest.approx(6.4498, rel=1e-4)


def test_unlabelled_pixels_and_empty_masks_give_no_edges():
    masks = torch.zeros(2, 16, 16, dtype=torch.uint8)
    masks[0, :4] = masks[1] = 255
    z = torch.zeros(2, 1, 16, 16, requires_grad=True)
    AdaptivePixelIntensityLoss()(z, edges_of(masks)).backward()
    assert not z.grad[0, 0, :5].any()
    assert not z.grad[1].any()
    assert ((z.grad[0, 0, 5:] > 0) & (z.grad[0, 0, 5:] < 1)).all()
