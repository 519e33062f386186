recipe: steering     # a recipe's name, or the path of a Python file that holds one

prepare:
  rate_hz: 20        # frames a second that the model sees, in training and in the car
  top: 0.4           # the band of the frame that it sees, as shares of the frame's height
  bottom: 1.0
  width: 160         # the size to which that band is scaled
  height: 64
  min_speed_mps: 0.3 # a slower car is at a standstill
  min_change: 2      # a picture that differs nowhere from the last by so many levels of 255 repeats it
  max_jitter_ms: 25  # a clock that fits worse than this is bad
  auto_steering: null  # a stream or MESSAGE.SIGNAL that is not 0 while a model or lane keeping steers
  auto_speed: null     # the same for cruise control
  mix_rigs: false    # redraw and relabel every run for the first one's camera and car
  map_size: 32       # pixels along a side of the route map, for a recipe that takes one
  map_metres_per_pixel: 1.5

train:
  seed: 0
  epochs: null       # null: more for minutes of driving, fewer for hours
  batch_size: 48     # frames in a step, over all its clips and devices
  learning_rate: 0.001
  weight_decay: 0.05
  weights: timm/resnet18.a1_in1k   # a model hub's name, a .safetensors file, or null for random weights
  start_from: null   # the weights.safetensors of an earlier training, to go on from; on the platform, in_service
  stages: 3          # how many of ResNet-18's four stages to use
  frozen_stages: 1   # how many of them keep the weights that they start with
  device: auto       # auto, cpu or cuda
  bf16: true         # mixed precision, where the hardware has it
  balance: 0.5       # how much more often a frame is drawn for each standard deviation of its steering
  clip_weight: 3     # how many times as often a frame is drawn if a capture rule marked it
  withholding: 1     # scales the recipe's shares of clips that train without an input; 0 withholds nothing
  without: null      # camera, or an input such as route_map, that the model never sees: to find what it is worth
  mirror: false      # also learn from mirrored clips
  brightness: 0.4    # the largest change of light, as a share
  shake: 0.08        # the largest move up or down, as a share of the band's height
  occlusion: 0.4     # the widest patch of clutter, as a share of the frame's width
  latency_ms: 30     # the most by which a clip's labels are taken early or late
  shift: 0.1         # the largest sideways shift, as a share of the frame's width; 0 switches the slit model off
  sway: 0.3          # the largest further turn of a single frame, as a share of that
  centring: 1.5      # with calibration: how firmly to answer being off the lane's centre
  turn_gain: 1.28    # without: the steering that answers a shift of the whole view by the frame's width
  slide_gain: 0.6    # and a shift of the bottom edge alone, as when the car is off the lane's centre

export:
  int8: true         # quantise the encoder, if that raises the validation error by under 3%

evaluate:
  min_frames: 20     # with fewer test frames the gate does not judge
  max_test_s: 600    # of longer test driving it looks at about this much
  simulator_s: 600   # how long a model of the simulated car drives unseen roads
  town_routes: 20    # how many routes in unseen towns it drives, if it works the pedals and learnt in towns
  max_error_share: 0.9           # of the error of the better trivial driver
  min_correction: 0.6            # of the steering that a shifted view calls for
  min_resimulated_autonomy: 0.7  # on recorded roads, where a change of lane also counts against the model
  min_simulator_autonomy: 0.9
  min_driving_score: 80          # of 100, on those routes
  max_step_ms: 50    # CPU time on one core of the worker
  max_size_mb: 100
  max_regression: 0.1            # by what share its error may exceed that of the model in service
