import pytest

from stream_pca.recognition.redaction import NameRedactor


@pytest.mark.parametrize(
    ("name", "path", "expected"),
    [
        ("Ana", "family/Ana/1.jpg", "family/#/1.jpg"),
        ("Ana", "ANA_and_ana2.jpg", "#_and_#2.jpg"),
        ("Ana", "withAnaOutside.jpg", "with#Outside.jpg"),
        ("Ana", "banana/Anatomy/DIANA.jpg", "banana/Anatomy/DIANA.jpg"),
        ("Ana", "Ana Lopez/ana_lopez/Ana.jpg", "Ana Lopez/ana_lopez/#.jpg"),
        ("Ana Silva", "ana-silva/AnaSilva/Ana%20Silva/Ana", "#/#/#/Ana"),
        ("ben", "Ben/ben/BEN", "Ben/#/#"),
        ("Zoë", "ZOE\u0308/zoe/zoëlla", "#/#/zoëlla"),
        ("Strauß", "STRAUSS.png", "#.png"),
        ("O'Neil", "oneil/O\u2019Neil", "#/#"),
        ("王芳", "和王芳的照片.jpg", "和#的照片.jpg"),
        ("s1", "s1/s10/s1_2", "#/s10/#_2"),
        ("a.*", "a.*/abc", "#/abc"),
    ],
)
def test_only_whole_names_are_redacted(name, path, expected):
    redactor = NameRedactor([name], lambda: ["Ana Lopez", "Ben"])
    assert redactor.redact_text(path) == expected.replace("#", "[forgotten]")
