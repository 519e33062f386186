import csv

from fleet.spreadsheets import csv_response


def test_text_cannot_become_a_formula_and_numbers_stay_numbers():
    response = csv_response("läufe.csv", ["=name", "value"], [["=1+1", -2.5], [" @SUM(A1)", None], ['Zoë, "Z"', 3]])

    rows = list(csv.reader(response.content.decode("utf-8-sig").splitlines()))

    assert rows == [["'=name", "value"], ["'=1+1", "-2.5"], ["' @SUM(A1)", ""], ['Zoë, "Z"', "3"]]
    assert response["Content-Disposition"].startswith("attachment; filename*=utf-8''l%C3%A4ufe.csv")
