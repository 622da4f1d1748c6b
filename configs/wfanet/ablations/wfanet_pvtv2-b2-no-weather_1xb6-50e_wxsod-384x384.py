# Table 7, #1: no weather branch.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
model = dict(weather_branch=None, auxiliary_head=None)
