# Table 7, #3: no CFM.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
model = dict(neck=dict(gated=False))
