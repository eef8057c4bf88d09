from symtrack_ros.results import Skeletons, UpperBodies
from symtrack_ros.streams.record_assembler import RecordAssembler


def test_a_frame_missing_from_either_stream_is_dropped():
    assembler = RecordAssembler()
    for stamp in (10, 20, 30, 40, 50):
        assembler.add_frame(stamp)
    for result in (*map(UpperBodies, (10, 20, 40)), Skeletons(10)):
        assert assembler.add_result(result)
    assert [(record.frame, record.dropped) for record in assembler.pop_records()] == [(0, False)]
    assembler.add_result(Skeletons(30))
    assembler.add_result(Skeletons(40))
    assert [(record.stamp, record.dropped) for record in assembler.pop_records()] == [
        (20, True),
        (30, True),
        (40, False),
    ]
    assert not assembler.is_complete
    assert [(record.frame, record.dropped) for record in assembler.pop_records(flush=True)] == [(4, True)]


def test_stamps_repeated_after_a_loop_are_assigned_in_order():
    assembler = RecordAssembler()
    for stamp in (10, 20, 10, 20):
        assembler.add_frame(stamp)
    for stamp in (10, 20, 20):
        assembler.add_result(UpperBodies(stamp))
        assembler.add_result(Skeletons(stamp))
    assert [record.dropped for record in assembler.pop_records()] == [False, False, True, False]
    assert assembler.is_complete
    assert not assembler.add_result(Skeletons(99))


def test_a_skipped_frame_takes_no_result_and_waits_for_none():
    assembler = RecordAssembler()
    assembler.add_frame(10, skipped=True)
    assert [record.dropped for record in assembler.pop_records()] == [True]
    assembler.add_frame(20, skipped=True)
    assembler.add_frame(20)
    assembler.add_result(UpperBodies(20))
    assembler.add_result(Skeletons(20))
    assert [(record.frame, record.dropped) for record in assembler.pop_records()] == [(1, True), (2, False)]


def test_only_the_primary_stream_decides_whether_a_frame_is_dropped():
    assembler = RecordAssembler(primary=Skeletons)
    for stamp, result in ((10, Skeletons(10)), (20, UpperBodies(20, reason="no depth"))):
        assembler.add_frame(stamp)
        assembler.add_result(result)
    records = assembler.pop_records(flush=True)
    assert [(record.dropped, record.upper_bodies.reason) for record in records] == [
        (False, "the frame was not processed"),
        (True, "no depth"),
    ]


def test_frames_beyond_max_pending_are_released_as_dropped():
    assembler = RecordAssembler(max_pending=2)
    for stamp in range(5):
        assembler.add_frame(stamp)
    assert [(record.frame, record.dropped) for record in assembler.pop_records()] == [
        (n, True) for n in range(3)
    ]
