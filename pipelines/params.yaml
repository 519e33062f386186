recipe: steering

prepare:
  rate_hz: 20        # frames a second that the model sees, in training and in the car
  top: 0.4           # the band of the frame that it sees, as shares of the frame's height
  bottom: 1.0
  width: 160         # the size to which that band is scaled
  height: 64

train:
  seed: 0
  epochs: null       # null: more for minutes of driving, fewer for hours
  batch_size: 32
  learning_rate: 0.001
  weight_decay: 0.05
  weights: timm/resnet18.a1_in1k   # a model hub's name, a .safetensors file, or null for random weights
  stages: 3          # how many of ResNet-18's four stages to use
  frozen_stages: 1   # how many of them keep the weights that they start with
  device: auto       # auto, cpu or cuda
  mirror: true
  brightness: 0.4    # the largest change, as a share
  shift: 0.1         # the largest sideways shift, as a share of the frame's width
  turn_gain: 1.28    # the steering that answers a shift of the whole view by the frame's width
  slide_gain: 0.6    # the same for a shift of the bottom edge alone, as when the car is off the lane's centre

evaluate:
  min_frames: 20     # with fewer test frames the gate does not judge
  max_test_s: 600    # of longer test driving it looks at about this much
  simulator_s: 600   # how long a model of the simulated car drives unseen roads
  max_error_share: 0.9           # of the error of the better trivial driver
  min_correction: 0.6            # of the steering that a shifted view calls for
  min_resimulated_autonomy: 0.7  # on recorded roads, where a change of lane also counts against the model
  min_simulator_autonomy: 0.9
  max_step_ms: 50    # CPU time on one core of the worker
  max_size_mb: 100
  max_regression: 0.1            # by what share its error may exceed that of the model in service
