// Imported on demand. Importing the client's package that way would keep every one of its commands in a bundle.
export { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm'
