"""From accepted runs to a judged model: datasets, recipes, training, export and the gate."""

import os

# These libraries read their switches as they load. An operator who wants one on sets it beforehand.
for _name, _value in {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}.items():
    os.environ.setdefault(_name, _value)
