custom_imports = dict(imports=["mmwxsod.plugin"])
default_scope = "mmseg"
runner_type = "WXSODRunner"
fp32 = False  # True turns off mixed precision, channels-last, folding and CUDA graphs.
randomness = dict(seed=0)
env_cfg = dict(
    cudnn_benchmark=True, mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0), dist_cfg=dict(backend="nccl")
)
default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    sync_buffers=dict(type="SyncBuffersHook"),  # All ranks then validate with the same BatchNorm statistics.
    checkpoint=dict(type="AtomicCheckpointHook", interval=1, max_keep_ckpts=3),
)
visualizer = dict(type="SegLocalVisualizer", name="visualizer", alpha=0.5, vis_backends=[dict(type="LocalVisBackend")])
log_level = "INFO"
load_from = None
resume = False
