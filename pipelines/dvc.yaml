stages:
  prepare:
    cmd: python -m pipelines stage prepare
    deps: [dataset.json]
    params: [recipe, prepare]
    outs: [prepared.json]
  train:
    cmd: python -m pipelines stage train
    deps: [dataset.json, prepared.json]
    params: [train]
    outs: [weights.safetensors]
    metrics:
      - training.json: {cache: false}
  export:
    cmd: python -m pipelines stage export
    deps: [dataset.json, prepared.json, weights.safetensors]
    params: [train, export]
    outs: [model.bundle]
  evaluate:
    cmd: python -m pipelines stage evaluate
    deps: [dataset.json, model.bundle]
    params: [prepare, evaluate]
    metrics:
      - gate.json: {cache: false}
