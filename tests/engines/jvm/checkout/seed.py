import sys

import botocore.session

dynamodb = botocore.session.Session().create_client("dynamodb")
dynamodb.create_table(
    TableName="products",
    BillingMode="PAY_PER_REQUEST",
    KeySchema=[{"AttributeName": "sku", "KeyType": "HASH"}],
    AttributeDefinitions=[{"AttributeName": "sku", "AttributeType": "S"}],
)
if "--empty" not in sys.argv:
    dynamodb.put_item(TableName="products", Item={"sku": {"S": "A-1"}, "cents": {"N": "250"}})
