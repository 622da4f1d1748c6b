# Fine-tunes a shipped model on WXSOD. For lite or base, name its config and its weights in the next two entries.
_base_ = "./wfanet-small_dinov2-s_1xb32_duts-384x384.py"
load_from = "small"
model = dict(distiller=None)
wxsod = dict(_delete_=True, type="WXSODDataset", data_root="data/WXSOD")
train_dataloader = dict(
    batch_size=16,
    sampler=dict(type="LongEpochSampler", images=160),  # However few the photos, the run has 50 steps.
    dataset=wxsod | dict(split="train_sys", pipeline=_base_.train_pipeline),
)
# The shipped models saw DUTS, whose scenes are in test_sys.
test_dataloader = dict(dataset=wxsod | dict(split="test_real", pipeline=_base_.test_pipeline))
optim_wrapper = dict(optimizer=dict(lr=3e-4))
train_cfg = dict(max_epochs=5)
