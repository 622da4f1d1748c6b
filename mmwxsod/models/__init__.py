"""The registered networks, losses and preprocessing."""

from mmwxsod.models import methods
from mmwxsod.models.backbones.adapted_vit import AdaptedViT
from mmwxsod.models.backbones.timm_backbone import TimmBackbone
from mmwxsod.models.data_preprocessor import SaliencyDataPreProcessor
from mmwxsod.models.heads.modulated_head import ModulatedHead
from mmwxsod.models.heads.msfm_head import MSFMHead
from mmwxsod.models.heads.saliency_head import SaliencyHead
from mmwxsod.models.heads.weather_head import WeatherHead
from mmwxsod.models.losses import SaliencyBCELoss, SoftIoULoss, SSIMLoss
from mmwxsod.models.necks.attention import AttentionNeck
from mmwxsod.models.necks.cfm import CFMNeck
from mmwxsod.models.random_weather import RandomWeather
from mmwxsod.models.tta import SaliencyTTAModel
from mmwxsod.models.weather_branches import PooledBranch, WPMBranch
from mmwxsod.models.wfanet import WFANet

__all__ = [
    "AdaptedViT",
    "AttentionNeck",
    "CFMNeck",
    "MSFMHead",
    "ModulatedHead",
    "PooledBranch",
    "RandomWeather",
    "SSIMLoss",
    "SaliencyBCELoss",
    "SaliencyDataPreProcessor",
    "SaliencyHead",
    "SaliencyTTAModel",
    "SoftIoULoss",
    "TimmBackbone",
    "WFANet",
    "WPMBranch",
    "WeatherHead",
    "methods",
]
