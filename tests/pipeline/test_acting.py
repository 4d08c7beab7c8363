import pytest

from pytest_tpf.pipeline.acting import irreversible_action, may_act

IRREVERSIBLE = {
    "moves money": "charge-payment, Process Payment, CheckAndRefund, capture-card-payment, pay-claim, transfer-funds",
    "sends messages": "ProcessSendEmailService, notify-customer, send-status, receipt-mailer",
    "ships goods": "ship-order, create-shipment, place-order",
    "deletes data": "delete-account, archive-then-purge",
}
WEAK = "Validate And Store, Kafka Publish, Index Document, Write Search Index Document, Issue Invoice, email-validation"
INNOCENT = (
    "Validate Payment, Parse Email, Build Search Index Document, Calculate Refund, Postal Code Lookup, Crawl Source, "
    "Process Approved Payment Status, Shipping Cost, Payroll Totals"
)


@pytest.mark.parametrize("action", IRREVERSIBLE)
def test_names_that_stop_a_run(action):
    names = IRREVERSIBLE[action].split(", ")
    assert {name: irreversible_action(name) for name in names} == dict.fromkeys(names, action)


@pytest.mark.parametrize("name", [*WEAK.split(", "), "refund-eligibility-check", "dispatch-by-type"])
def test_weaker_signs(name):
    assert (may_act(name), irreversible_action(name)) == (True, None)


@pytest.mark.parametrize("name", INNOCENT.split(", "))
def test_names_with_no_sign(name):
    assert not may_act(name)
