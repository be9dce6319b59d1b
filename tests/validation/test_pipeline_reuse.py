"""A fit and its validation share the stages of one pipeline."""

import pandas as pd
import pytest
from simulated_records import POOL

import seismocombo as sc
from seismocombo.fitting import pipeline as pipeline_module
from seismocombo.fitting.pipeline import Pipeline
from seismocombo.validation.validate import validate_pipeline


@pytest.mark.slow
def test_all_records_are_screened_once_and_each_fold_screens_its_own(small_records, monkeypatch):
    recipe, record_counts = sc.Recipe(imts=["PGA"]), []
    expected = sc.validate(small_records, POOL, recipe)
    screen_records = pipeline_module.screen_records

    def count_and_screen(study, *arguments):
        record_counts.append(len(study.records))
        return screen_records(study, *arguments)

    monkeypatch.setattr(pipeline_module, "screen_records", count_and_screen)
    pipeline = Pipeline.from_records(small_records, POOL, recipe)
    pipeline.run()
    pd.testing.assert_frame_equal(validate_pipeline(pipeline), expected)
    assert record_counts == [450, *[360] * 5]
