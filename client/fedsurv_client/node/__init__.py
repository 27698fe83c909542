"""A site on the network: its folder, its Flower node and its self-test."""

from fedsurv_common.flower import keep_flower_offline

keep_flower_offline()
