# Table 9: the WPM's depth.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
model = dict(weather_branch=dict(num_units=4))
