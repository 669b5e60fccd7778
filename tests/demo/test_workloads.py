from janusmon.demo import cpu
from janusmon.demo.frames import HEIGHT, WIDTH, decoded_frames


def test_the_numpy_workload_passes_its_own_probe():
    assert cpu.probe() == "CPU"


def test_the_demo_decodes_grey_frames():
    frame = next(decoded_frames(0))
    assert frame.shape == (HEIGHT, WIDTH)
    assert 0 <= frame.min() < frame.max() <= 255
