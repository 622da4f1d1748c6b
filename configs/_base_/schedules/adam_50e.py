optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="Adam", lr=1e-4))
param_scheduler = [dict(type="StepLR", step_size=30, gamma=0.5, by_epoch=True)]
train_cfg = dict(type="FastTrainLoop", max_epochs=50)
auto_scale_lr = dict(enable=False, base_batch_size=6)
