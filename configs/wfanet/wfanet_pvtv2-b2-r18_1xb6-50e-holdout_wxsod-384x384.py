# Holds 5% of train_sys's scenes out of training, and keeps the weights that do best on them as best.pth.
_base_ = "./wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
train_dataloader = dict(dataset=dict(hold_out=0.05))
val_dataloader = _base_.test_dataloader | dict(
    dataset=_base_.test_dataloader.dataset | dict(split="train_sys", hold_out=0.05, subset="val")
)
val_evaluator = dict(type="SaliencyMetric")
val_cfg = dict(type="FastValLoop")
default_hooks = dict(checkpoint=dict(save_best="s"))
