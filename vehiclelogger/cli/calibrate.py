"""The commands that measure a car's cameras and steering."""

import math
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vehiclelogger.cli.console import progress_bar, say
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from vehiclelogger.runs.calibration import Calibration, CameraCalibration
    from vehiclelogger.runs.reader import Run

app = typer.Typer(
    help="Measure a camera's lens, mounting and delay, and the steering offset.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Camera = Annotated[str | None, typer.Option(help="The camera's name, if it is not the front one.")]
File = Annotated[Path | None, typer.Option(help="Use this calibration file in place of the car's.")]


@app.command()
def lens(
    source: Annotated[
        Path | None, typer.Argument(help="A run, a video or a folder of images. Without it, the camera is used live.")
    ] = None,
    board: Annotated[str, typer.Option(help="The checkerboard's inner corners, across and down.")] = "9x6",
    camera: Camera = None,
    profile: Annotated[Path | None, typer.Option(help="The vehicle profile, if not the car's.")] = None,
    file: File = None,
) -> None:
    """Step 1: a camera's intrinsics, from a checkerboard."""
    from vehiclelogger.calibration.footage import lens_from_camera, lens_from_path
    from vehiclelogger.calibration.lens import Board
    from vehiclelogger.profile import Profile
    from vehiclelogger.runs.calibration import CameraCalibration
    from vehiclelogger.runs.header import MANIFEST
    from vehiclelogger.runs.reader import Run

    pattern, earlier = Board.parse(board), _load(file)
    if source:
        camera = Run.open(source).camera(camera) if (source / MANIFEST).is_file() else _checked(camera or "front")
        with progress_bar("Looking for the board") as update:
            result = lens_from_path(source, camera, pattern, update)
    else:
        sections = Profile.load(profile or CarHome.from_environment().profile).camera
        camera = camera or ("front" if "front" in sections else next(iter(sections), "front"))
        if camera not in sections:
            raise FleetloopError(f"The profile has no [camera.{camera}]. Add it, or give a run, a video or images.")
        say("Move the board slowly all over the picture, and tilt it.")
        result = lens_from_camera(camera, sections[camera], pattern, say)
    say(f"{result.views} views fit to within {result.miss_px:.2f} pixels.")
    # The angles of a mounting were measured through the old lens, and go with it. The delay does not.
    delay_s = earlier.cameras[camera].delay_s if earlier and camera in earlier.cameras else 0.0
    measured = CameraCalibration(intrinsics=result.intrinsics, delay_s=delay_s)
    _keep(_revised(earlier, datetime.now(UTC).date(), camera, measured), file)
    say("Next, record a short drive and give it to `vehiclelogger calibrate drive`.")


@app.command()
def drive(
    folder: Annotated[Path, typer.Argument(metavar="RUN", help="Two minutes or so, with straights and bends.")],
    height: Annotated[float, typer.Option(help="Of the lens above the road, in metres.")],
    camera: Camera = None,
    file: File = None,
) -> None:
    """Step 2: a camera's mounting angles and delay, and the steering offset, from a short drive."""
    from vehiclelogger.calibration.drive import calibrate_drive
    from vehiclelogger.runs.reader import Run

    if not 0.03 <= height <= 5:
        raise FleetloopError(f"A camera cannot be {height:g} m above the road. Give --height in metres, such as 1.35.")
    run = Run.open(folder)
    camera = run.camera(camera)
    # The simulated car has nothing to do with the one that this computer sits in.
    is_foreign = run.manifest.simulated and file is None
    earlier = None if is_foreign else _load(file)
    known = _known_camera(run, camera, earlier)
    with progress_bar("Following the scenery") as update:
        result = calibrate_drive(run, camera, known.intrinsics, height, update)
    error, value = result.error, result.value
    angle_deg = math.degrees(max(error.yaw_rad, error.pitch_rad, error.roll_rad))
    say(f"Standard errors: angles {angle_deg:.2f} degrees, delay {error.delay_s * 1000:.0f} ms.")
    measured = known.model_copy(update={"mounting": result.mounting, "delay_s": round(value.delay_s, 4)})
    calibration = _revised(earlier, _day_of(run), camera, measured)
    if run.manifest.vehicle.steering_unit == "rad":
        calibration = calibration.model_copy(update={"steering_offset_rad": value.steering_offset})
    else:
        say("The run's steering is not an angle, so its offset is not kept.")
    if is_foreign:
        print(_describe(calibration))
        say("The run is simulated, so the car's calibration stays as it is. Keep the result with --file.")
    else:
        _keep(calibration, file)


@app.command()
def attach(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The folders of the runs.")], file: File = None
) -> None:
    """Give the calibration to runs that are recorded already."""
    from vehiclelogger.calibration import history

    calibration = _required(file)
    history.attach(calibration, runs)
    say(f"Attached the calibration of {calibration.measured_on} to {len(runs)} run{'s' * (len(runs) > 1)}.")


@app.command()
def show(file: File = None) -> None:
    """Print the calibration, and list the car's earlier ones."""
    from vehiclelogger.calibration.history import history

    print(_describe(_required(file)))
    for path in [] if file else history(CarHome.from_environment()):
        print(f"{'History':10} {path}")


def _checked(camera: str) -> str:
    from pydantic import TypeAdapter, ValidationError

    from vehiclelogger.runs.manifest import Name

    try:
        return TypeAdapter(Name).validate_python(camera)
    except ValidationError as error:
        raise FleetloopError(f"{camera} cannot be a camera's name. Use the one in the profile.") from error


def _load(file: Path | None) -> "Calibration | None":
    from vehiclelogger.calibration.history import current
    from vehiclelogger.runs.calibration import Calibration
    from vehiclelogger.runs.header import load_document

    if file is None:
        return current(CarHome.from_environment())
    return load_document(Calibration, file) if file.exists() else None


def _required(file: Path | None) -> "Calibration":
    if calibration := _load(file):
        return calibration
    where = f"in {file}" if file else "of this car"
    raise FleetloopError(f"There is no calibration {where}. Make one with `vehiclelogger calibrate lens`.")


def _known_camera(run: "Run", camera: str, earlier: "Calibration | None") -> "CameraCalibration":
    size = run.manifest.cameras[camera]
    for calibration in (earlier, run.calibration):
        if calibration and (known := calibration.cameras.get(camera)) and known.intrinsics.fits(size):
            return known
    raise FleetloopError(
        f"The lens of {camera} is not known at {size.width}x{size.height}. Run `vehiclelogger calibrate lens` first."
    )


def _day_of(run: "Run") -> date:
    utc = run.timing.utc
    return (datetime.fromtimestamp(utc.start_ns / NS_PER_S, UTC) if utc else datetime.now(UTC)).date()


def _revised(earlier: "Calibration | None", day: date, camera: str, measured: "CameraCalibration") -> "Calibration":
    from vehiclelogger.runs.calibration import Calibration

    earlier = earlier or Calibration(measured_on=day)
    return earlier.model_copy(update={"measured_on": day, "cameras": earlier.cameras | {camera: measured}})


def _keep(calibration: "Calibration", file: Path | None) -> None:
    from vehiclelogger.calibration.history import keep
    from vehiclelogger.runs.header import save_document

    print(_describe(calibration))
    if file:
        save_document(calibration, file)
        say(f"Saved {file}.")
    else:
        say(f"Saved {keep(CarHome.from_environment(), calibration)}. New runs get it once the logger is started again.")


def _describe(calibration: "Calibration") -> str:
    rows = [("Measured", str(calibration.measured_on))]
    for name, camera in calibration.cameras.items():
        lens, mounting = camera.intrinsics, camera.mounting
        focus = f"focal length {lens.fx:.1f}, {lens.fy:.1f}; centre {lens.cx:.1f}, {lens.cy:.1f}"
        rows += [("Camera", f"{name}, {lens.width}x{lens.height}"), ("  Lens", f"{focus} pixels")]
        if mounting:
            yaw, pitch, roll = map(math.degrees, (mounting.yaw_rad, mounting.pitch_rad, mounting.roll_rad))
            angles = f"yaw {yaw:.2f}, pitch {pitch:.2f}, roll {roll:.2f} degrees"
            rows += [("  Mounting", f"{mounting.height_m:g} m high; {angles}")]
        rows += [("  Delay", f"{camera.delay_s * 1000:.0f} ms")]
    rows += [("Steering", f"reads {math.degrees(calibration.steering_offset_rad):.2f} degrees when straight")]
    return "\n".join(f"{label:10} {text}" for label, text in rows)
