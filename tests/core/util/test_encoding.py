import pytest

from sb3_reins.core.util.encoding import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(encoding):
    assert decode("für Müller, 5 €".encode(encoding)) == "für Müller, 5 €"


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf"])
def test_an_empty_file_is_empty_text(data):
    assert decode(data) == ""


def test_utf16_that_is_cut_short_is_refused():
    with pytest.raises(UnicodeError, match="damaged"):
        decode("date,price\n1,2\n".encode("utf-16")[:-1])
