from stream_pca.recognition.camera_faults.alarm import AlarmState


def collect_transitions(max_ratios):
    """Return `is_active` after each transition, with one check per 25 faces."""
    alarm = AlarmState()
    return [
        alarm.is_active
        for index, max_ratio in enumerate(max_ratios)
        if alarm.apply_check(max_ratio, 25 * index, 0, lambda: "blurrier")
    ]


def test_isolated_exceedances_raise_no_alarm():
    assert collect_transitions([0.5, 3] * 5) == []


def test_ratio_near_the_threshold_does_not_flap():
    assert collect_transitions([1.1, 1.1, 0.9, 0.8, 0.8, 0.9] * 35) == [True]


def test_intermittent_fault_converges_to_one_active_alarm():
    assert collect_transitions(([2] * 4 + [0.5] * 4) * 10) == [True, False, True, False, True]
