# Where the paper's text differs from the released network: bicubic resizing of G, and 1x1 level heads.
_base_ = "../wfanet_pvtv2-b2-r18_1xb6-50e_wxsod-384x384.py"
model = dict(decode_head=dict(weather_resize="bicubic", level_kernel_size=1))
