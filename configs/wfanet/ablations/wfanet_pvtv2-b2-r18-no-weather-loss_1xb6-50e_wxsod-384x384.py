# Table 7, #2: the weather branch gets no labels.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
model = dict(auxiliary_head=dict(loss_weight=0.0))
