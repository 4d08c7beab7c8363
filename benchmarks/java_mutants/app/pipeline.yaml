version: 2
appName: Rules
basePackage: org.example.rules
platform: FUNCTION
transport: REST
messages:
  Line:
    fields:
      - {number: 1, name: sku, type: string}
      - {number: 2, name: quantity, type: int32}
  Order:
    fields:
      - {number: 1, name: orderId, type: uuid}
      - {number: 2, name: email, type: string}
      - {number: 3, name: tier, type: string}
      - {number: 4, name: couponCode, type: string}
      - {number: 5, name: country, type: string}
      - {number: 6, name: lines, type: Line, repeated: true}
  PricedOrder:
    fields:
      - {number: 1, name: orderId, type: uuid}
      - {number: 2, name: subtotal, type: decimal}
      - {number: 3, name: discount, type: decimal}
      - {number: 4, name: shipping, type: decimal}
      - {number: 5, name: total, type: decimal}
      - {number: 6, name: points, type: int32}
  Parcel:
    fields:
      - {number: 1, name: reference, type: string}
      - {number: 2, name: service, type: string}
      - {number: 3, name: country, type: string}
      - {number: 4, name: postcode, type: string}
      - {number: 5, name: weightKg, type: decimal}
      - {number: 6, name: lengthCm, type: int32}
      - {number: 7, name: widthCm, type: int32}
      - {number: 8, name: heightCm, type: int32}
      - {number: 9, name: declaredValue, type: decimal}
      - {number: 10, name: hazardous, type: bool}
      - {number: 11, name: unNumber, type: string}
  Quote:
    fields:
      - {number: 1, name: reference, type: string}
      - {number: 2, name: carrier, type: string}
      - {number: 3, name: price, type: decimal}
      - {number: 4, name: transitDays, type: int32}
      - {number: 5, name: needsCustomsForm, type: bool}
  Claim:
    fields:
      - {number: 1, name: claimId, type: uuid}
      - {number: 2, name: policyNumber, type: string}
      - {number: 3, name: cause, type: string}
      - {number: 4, name: policyStart, type: date}
      - {number: 5, name: incidentDate, type: date}
      - {number: 6, name: reportedDate, type: date}
      - {number: 7, name: amount, type: decimal}
      - {number: 8, name: earlierClaims, type: int32}
      - {number: 9, name: policeReport, type: bool}
      - {number: 10, name: description, type: string}
  Assessment:
    fields:
      - {number: 1, name: claimId, type: uuid}
      - {number: 2, name: decision, type: string}
      - {number: 3, name: payout, type: decimal}
      - {number: 4, name: riskScore, type: int32}
  Shift:
    fields:
      - {number: 1, name: clockIn, type: datetime}
      - {number: 2, name: clockOut, type: datetime}
      - {number: 3, name: breakMinutes, type: int32}
      - {number: 4, name: kind, type: string}
  Travel:
    fields:
      - {number: 1, name: kilometres, type: int32}
      - {number: 2, name: vehicle, type: string}
  Timesheet:
    fields:
      - {number: 1, name: badge, type: string}
      - {number: 2, name: weekStarting, type: date}
      - {number: 3, name: shifts, type: Shift, repeated: true}
      - {number: 4, name: travel, type: Travel}
      - {number: 5, name: approvedBy, type: string}
  Payslip:
    fields:
      - {number: 1, name: badge, type: string}
      - {number: 2, name: minutes, type: int64}
      - {number: 3, name: grossCents, type: int64}
      - {number: 4, name: expensesCents, type: int64}
      - {number: 5, name: taxCents, type: int64}
      - {number: 6, name: notes, type: string, repeated: true}
  Reading:
    fields:
      - {number: 1, name: takenOn, type: date}
      - {number: 2, name: day, type: int32}
      - {number: 3, name: night, type: int32}
      - {number: 4, name: estimated, type: bool}
  Usage:
    fields:
      - {number: 1, name: supplyPoint, type: string}
      - {number: 2, name: opening, type: Reading}
      - {number: 3, name: closing, type: Reading}
      - {number: 4, name: payment, type: string}
      - {number: 5, name: exportedKwh, type: int32}
      - {number: 6, name: broughtForward, type: decimal}
      - {number: 7, name: paperless, type: bool}
  Bill:
    fields:
      - {number: 1, name: supplyPoint, type: string}
      - {number: 2, name: kwh, type: int32}
      - {number: 3, name: net, type: decimal}
      - {number: 4, name: vat, type: decimal}
      - {number: 5, name: due, type: decimal}
      - {number: 6, name: action, type: string}
steps:
  - name: Price Order
    cardinality: ONE_TO_ONE
    inputTypeName: Order
    outputTypeName: PricedOrder
  - name: Quote Parcel
    cardinality: ONE_TO_ONE
    inputTypeName: Parcel
    outputTypeName: Quote
  - name: Assess Claim
    cardinality: ONE_TO_ONE
    inputTypeName: Claim
    outputTypeName: Assessment
  - name: Pay Timesheet
    cardinality: ONE_TO_ONE
    inputTypeName: Timesheet
    outputTypeName: Payslip
  - name: Bill Usage
    cardinality: ONE_TO_ONE
    inputTypeName: Usage
    outputTypeName: Bill
