# Use it through `npm run package` and `npm run deploy`. They bundle the functions and turn the configuration file into
# stack.json (see infra/aws/), and then run osls on a copy of this file, beside both.
service: gatehouse
frameworkVersion: '4'
configValidationMode: error

custom: ${file(stack.json)}

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  stage: ${self:custom.stage}
  region: ${self:custom.region}
  logRetentionInDays: ${self:custom.logRetentionDays}
  versionFunctions: false
  environment:
    WORK_QUEUE_URL: !Ref WorkQueue
    RESYNC_QUEUE_URL: !Ref ResyncQueue

package:
  individually: true
  excludeDevDependencies: false
  patterns: ['!**']

functions:
  webhook:
    description: Turns audit, admission and other events into work
    handler: webhook/index.handler
    package: { patterns: [webhook/**] }
    role: !Sub '${WebhookRole.Arn}'
    memorySize: 1024
    timeout: 25
    url: true

  logs:
    description: Turns EKS audit logs into work
    handler: logs/index.handler
    package: { patterns: [logs/**] }
    role: !Sub '${LogsRole.Arn}'
    memorySize: 512
    timeout: 60
    events: ${self:custom.logSubscriptions}
    destinations:
      onFailure: { type: sqs, arn: !GetAtt DeadLetterQueue.Arn }

  worker:
    description: Reconciles keys
    handler: worker/index.handler
    package: { patterns: [worker/**] }
    role: !Sub '${WorkerRole.Arn}'
    memorySize: ${self:custom.memory}
    timeout: ${self:custom.worker.timeout}
    vpc: ${self:custom.vpc, null}
    # A pass rings for the next. Lambda would take that for a runaway loop, and end it after 16 rounds.
    recursiveLoop: Allow
    events:
      - sqs:
          arn: !GetAtt WorkQueue.Arn
          batchSize: 10
          functionResponseType: ReportBatchItemFailures
          maximumConcurrency: ${self:custom.workers}

  resync:
    description: Finds what no event announced
    handler: resync/index.handler
    package: { patterns: [resync/**] }
    role: !Sub '${ResyncRole.Arn}'
    memorySize: ${self:custom.memory}
    timeout: ${self:custom.resync.timeout}
    vpc: ${self:custom.vpc, null}
    events:
      - schedule: ${self:custom.resync.schedule}
      - sqs:
          arn: !GetAtt ResyncQueue.Arn
          batchSize: 1
          functionResponseType: ReportBatchItemFailures
          maximumConcurrency: ${self:custom.resync.concurrency}

  admin:
    description: The admin API and the dashboard
    handler: admin/index.handler
    package: { patterns: [admin/**] }
    role: !Sub '${AdminRole.Arn}'
    memorySize: ${self:custom.memory}
    timeout: 900
    vpc: ${self:custom.vpc, null}
    url: ${self:custom.adminUrl}

resources:
  - Resources:
      WorkQueue:
        Type: AWS::SQS::Queue
        Properties:
          SqsManagedSseEnabled: true
          VisibilityTimeout: ${self:custom.worker.visibility}
          RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5 }
      ResyncQueue:
        Type: AWS::SQS::Queue
        Properties:
          SqsManagedSseEnabled: true
          VisibilityTimeout: ${self:custom.resync.visibility}
          RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 2 }
      DeadLetterQueue:
        Type: AWS::SQS::Queue
        Properties:
          SqsManagedSseEnabled: true
          MessageRetentionPeriod: 1209600
  # The table, the roles and the alarms.
  - ${self:custom.resources}
